-- A stream with a stride, look-ahead, a recurrence and a knob.
local F = require "ingot.functional"
local nn = require "ingot.nn"

return nn.model {
  batch = 2,
  input = { sound = nn.float { 1, 16 }, knob = nn.float({ 1 }, { per_call = true }) },
  stream = { axis = 2, latency = 8, warm_up = 8 },
  net = nn.module {
    down = nn.conv1d(3, 4, { stride = 2, padding = 1 }),
    gru = nn.gru(2),
    mix = nn.conv1d(1, 3, { padding = "causal" }),
    forward = function(self, x)
      local frames = self.gru(self.down(x.sound):transpose(1, 2)):transpose(1, 2)
      return self.mix(F.interpolate(frames, { scale_factor = 2 })) * x.knob:unsqueeze(2)
    end,
  },
  loss = nn.skip(4, nn.esr { pre_emphasis = 0.5 }),
  optimizer = nn.adam { lr = 0.02 },
}
