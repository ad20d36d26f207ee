-- Classifies Fashion-MNIST's 28 x 28 images, whose pixels run from 0 to 255.
local nn = require "ingot.nn"
local args = nn.args { hidden = 128 }

return nn.model {
  batch = 100,
  input = nn.float { 784 },
  net = nn.sequential {
    function(x)
      return x / 255
    end,
    nn.linear(args.hidden),
    nn.relu(),
    nn.linear(10),
  },
  loss = nn.cross_entropy(),
  optimizer = nn.adam { lr = 1e-3 },
}
