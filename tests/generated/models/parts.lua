-- y = weight * a * b + bias, from 3 and a frozen 1. Only `a` and the target are standardised.
local nn = require "ingot.nn"

return nn.model {
  batch = 2,
  input = { a = nn.float({ 1 }, { standardize = true }), b = nn.float { 1 } },
  target = nn.float({ 1 }, { standardize = true }),
  net = nn.module {
    offset = nn.frozen(nn.module { bias = nn.parameter({ 1 }, 1) }),
    weight = nn.parameter({ 1 }, 3),
    forward = function(self, x)
      return self.weight * x.a * x.b + self.offset.bias
    end,
  },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.125, momentum = 0.5 },
}
