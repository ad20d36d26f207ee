-- Takes noise out of speech: a GRU gives each bin of a short-time spectrum a gain.
--
--   ingot train denoiser.lua --input noisy --target clean --epochs 20 --save denoiser.safetensors
--   ingot run denoiser.lua --weights denoiser.safetensors --input call.wav --output clean.wav
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { hidden = 128, points = 512, hop = 256 }

local denoiser = nn.module {
  gru = nn.gru(args.hidden),
  gains = nn.linear(args.points // 2 + 1),
  forward = function(self, x)
    local frames = { hop_length = args.hop, window = F.hann_window(args.points):sqrt() }
    local spectrum = F.stft(x, args.points, frames.hop_length, { window = frames.window, pad_mode = "constant" })
    local levels = (spectrum:square():sum(-1) + 1e-6):log() * 0.1 -- [batch, bins, frames]
    local gains = self.gains((self.gru(levels:transpose(1, 2)))):sigmoid()
    return F.istft(spectrum * gains:transpose(1, 2):unsqueeze(-1), args.points, frames)
  end,
}

return nn.model {
  batch = 8,
  input = nn.float { 32 * args.hop },
  stream = { axis = 1, latency = args.points - 1 },
  net = denoiser,
  loss = nn.mse(),
  optimizer = nn.adam { lr = 1e-3 },
}
