-- A gather, a scan, and the scatter and reverse scan of their gradients.
local nn = require "ingot.nn"

return nn.model {
  batch = 2,
  input = nn.int { 3 },
  net = nn.sequential { nn.embedding(4, 3), nn.rnn(5) },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.1 },
}
