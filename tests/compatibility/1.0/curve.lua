-- Its rows come from the script, and its C has a Jacobian.
local nn = require "ingot.nn"

return nn.model {
  name = "curve",
  batch = 4,
  input = nn.float { 2 },
  net = nn.sequential { nn.linear(5), nn.tanh(), nn.linear(1) },
  loss = nn.huber(),
  optimizer = nn.rmsprop { momentum = 0.5, centered = true },
  jacobian = true,
  data = function()
    local inputs, targets = {}, {}
    for row = 1, 8 do
      inputs[row], targets[row] = { row / 8, 1 - row / 4 }, { math.sin(row) }
    end
    return inputs, targets
  end,
}
