-- The rnn workload as a stream, with the same names for its weights.
local nn = require "ingot.nn"

return nn.model {
  input = nn.float { 128, 1 },
  stream = { axis = 1 },
  net = nn.module {
    rnn = nn.lstm(32),
    head = nn.linear(1),
    forward = function(self, x)
      return self.head((self.rnn(x)))
    end,
  },
}
