-- Predicts the next sample of a sine wave whose frequency it has to work out. It makes its own data:
--   ingot train models/lstm.lua --epochs 20        (or with -D cell=gru)
local nn = require "ingot.nn"
local args = nn.args { cell = "lstm", steps = 48, hidden = 32 }

return nn.model {
  batch = 32,
  input = nn.float { args.steps, 1 },
  net = nn.module {
    rnn = nn[args.cell](args.hidden),
    head = nn.linear(1),
    forward = function(self, x)
      local sequence = self.rnn(x)
      return self.head(sequence)
    end,
  },
  loss = nn.mse(),
  optimizer = nn.adam { lr = 5e-3 },
  clip_grad_norm = 1,
  data = function()
    local inputs, targets = {}, {}
    for row = 1, 512 do
      local frequency, phase = 0.2 + 0.8 * math.random(), 2 * math.pi * math.random()
      inputs[row], targets[row] = {}, {}
      for step = 1, args.steps do
        inputs[row][step] = math.sin(phase + frequency * step)
        targets[row][step] = math.sin(phase + frequency * (step + 1))
      end
    end
    return inputs, targets
  end,
}
