-- The model that reload.c fits to a curve. Edit it while that runs: layers that keep their shapes keep their weights.
local nn = require "ingot.nn"

return nn.model {
  batch = 32,
  input = nn.float { 1 },
  net = nn.sequential { nn.linear(16), nn.tanh(), nn.linear(16), nn.tanh(), nn.linear(1) },
  loss = nn.mse(),
  optimizer = nn.adam { lr = 3e-3 },
}
