-- A plain classifier, of a size for a microcontroller.
local nn = require "ingot.nn"

return nn.model {
  batch = 4,
  input = nn.float { 12 },
  net = nn.sequential { nn.linear(18), nn.relu(), nn.linear(3) },
  loss = nn.cross_entropy(),
  optimizer = nn.sgd { lr = 0.1 },
}
