-- A classifier to quantize.
local nn = require "ingot.nn"

return nn.model {
  batch = 2,
  input = nn.float { 4 },
  net = nn.sequential { nn.linear(8), nn.relu(), nn.linear(2) },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.01 },
}
