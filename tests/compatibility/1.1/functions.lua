-- Calls each function that is new in this release. The output has a number for each result.
local F = require "ingot.functional"
local nn = require "ingot.nn"

local function calls(self, x)
  local small, counts = x:tanh() * 0.9, (x:abs() * 9):int()
  local image, cube, sound = x:reshape(1, 1, 4, 4), x:reshape(1, 2, 2, 2, 2), x:reshape(1, 16)
  local index, window = F.tensor({ { 2, 0 }, { 1, 3 } }, { dtype = "int" }), F.hann_window(8)
  local list = {}
  local function keep(...)
    table.move({ ... }, 1, select("#", ...), #list + 1, list)
  end

  for name in ("asin acos atan sinh cosh asinh atanh"):gmatch "%S+" do
    keep(F[name](small))
  end
  keep(F.acosh(small + 2), F.atan2(x, small + 1), x:narrow(1, 0, 3):cross(small:narrow(1, 1, 3):flip(0), 1))
  keep(x:prod(1), x:cumprod(1), x:logcumsumexp(1), x:argsort(1, true), x:sort(1))
  keep(x:topk(2, 1))
  keep(counts & 3, counts | 4, counts ~ 5, ~counts, counts << 2, counts >> 1, counts:to "int8")
  keep(x:scatter(1, index, 7), x:scatter_reduce(1, index, small, "amax", { include_self = false }))
  keep(x:abs():multinomial(2):ge(0), F.jacobian(x:sin(), x), F.hessian((x * x * x):sum(1), x))
  keep(F.rfft(x), F.irfft(F.rfft(x)), F.hamming_window(4), F.blackman_window(4, { periodic = false }))
  keep(F.istft(F.stft(sound, 8, 2, 8, window) * 2, 8, 2, 8, window))
  keep(F.mel_spectrogram(sound, { sample_rate = 8000, n_fft = 8, hop_length = 4, n_mels = 2 }))
  keep(F.conv3d(cube, cube), F.max_pool3d(cube, 2), F.avg_pool3d(cube, 2), F.lp_pool2d(image, 2, 2))
  keep(F.interpolate(image, { size = { 3, 3 }, mode = "bicubic", antialias = true }))
  keep(F.grid_sample(image, F.affine_grid(small:reshape(-1):narrow(0, 0, 6):reshape(1, 2, 3), { 1, 1, 2, 2 })))
  keep(F.fold(x:reshape(1, 4, 4), { 3, 3 }, 2), F.local_response_norm(x:reshape(1, 4, 4), 3))
  keep(F.scaled_dot_product_attention(image, image, image, { is_causal = true, window = 2 }))
  keep((self.gru(x:reshape(2, 4, 2), { lengths = { 4, 2 } })))
  keep(nn.stft_loss { fft_sizes = { 8 }, hop_sizes = { 2 }, win_lengths = { 6 } }(sound, sound:sin()))
  return list
end

return nn.model {
  input = nn.float { 16 },
  net = nn.module {
    gru = nn.gru(2),
    forward = function(self, x)
      return require "digest"(calls(self, x:reshape(4, 4)))
    end,
  },
}
