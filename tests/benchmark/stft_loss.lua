-- The multi-resolution STFT loss and its gradient, with next to no net before it.
local nn = require "ingot.nn"

return nn.model {
  batch = 8,
  input = nn.float { 16384 },
  net = nn.module {
    gain = nn.parameter({}, 0.5),
    forward = function(self, x)
      return x * self.gain
    end,
  },
  loss = nn.stft_loss(),
  optimizer = nn.sgd { lr = 0 },
}
