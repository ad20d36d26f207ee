-- Next to no work for each row, so that reading the table is what is timed.
local nn = require "ingot.nn"
local args = nn.args { columns = 19 }

return nn.model {
  batch = 100,
  input = nn.float({ args.columns }, { standardize = true }),
  net = nn.linear(1),
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.01 },
}
