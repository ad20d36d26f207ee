-- Register tiles with edges, row kernels, random numbers and labels.
local nn = require "ingot.nn"
local args = nn.args { hidden = 19 }

return nn.model {
  batch = 7,
  input = nn.float { 5 },
  net = nn.sequential { nn.linear(args.hidden), nn.layer_norm(), nn.gelu(), nn.dropout(0.25), nn.linear(3) },
  loss = nn.cross_entropy(),
  optimizer = nn.sgd { lr = 0.1, momentum = 0.9 },
}
