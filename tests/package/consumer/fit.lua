local nn = require "ingot.nn"
local args = nn.args { outputs = 1 }

return nn.model {
  batch = 2,
  input = nn.float { 1 },
  name = "line",
  net = nn.sequential { nn.linear(require "width"), nn.linear(args.outputs) },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.05 },
}
