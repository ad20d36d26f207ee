-- Tells three classes of points in the plane apart.
local nn = require "ingot.nn"

return nn.model {
  batch = 96,
  input = nn.float { 2 },
  net = nn.sequential { nn.linear(48), nn.tanh(), nn.linear(48), nn.tanh(), nn.linear(3) },
  loss = nn.cross_entropy(),
  optimizer = nn.adam { lr = 3e-3 },
}
