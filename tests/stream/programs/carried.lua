-- A model that carries a convolution's history and a recurrent state from segment to segment.
local nn = require "ingot.nn"

return nn.model {
  input = nn.float { 1, 4 },
  stream = { axis = 2, carry = true },
  net = nn.sequential {
    nn.conv1d(2, 2, { dilation = 5, padding = "causal" }),
    function(x)
      return x:transpose(1, 2)
    end,
    nn.gru(1),
  },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0 },
}
