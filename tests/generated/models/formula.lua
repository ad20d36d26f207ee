-- No parameters and no loss, with a constant and a transpose.
local nn = require "ingot.nn"
local F = require "ingot.functional"

return nn.model {
  batch = 2,
  input = nn.float { 3, 5 },
  net = function(x)
    return (x + F.arange(5)):transpose(1, 2):softmax(-1)
  end,
}
