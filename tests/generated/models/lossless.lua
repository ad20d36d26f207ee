-- An optimizer but no loss, at a batch of one, for a caller with a loss of its own.
local nn = require "ingot.nn"

return nn.model { input = nn.float { 3 }, net = nn.linear(2), optimizer = nn.sgd { lr = 0.1 } }
