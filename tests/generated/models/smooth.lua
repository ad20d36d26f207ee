-- Smooth enough for finite differences, with more outputs than one pass of the Jacobian takes.
local nn = require "ingot.nn"

return nn.model {
  batch = 3,
  input = nn.float { 5 },
  net = nn.sequential { nn.linear(9), nn.tanh(), nn.linear(67) },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.5, momentum = 0.9 },
  jacobian = true,
}
