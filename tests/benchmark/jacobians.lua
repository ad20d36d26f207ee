-- A model of a robot's dynamics, whose Jacobians come from `jacobian = true` and from one F.grad for each output.
local nn = require "ingot.nn"
local F = require "ingot.functional"

local state = nn.float { 17 }
local net = nn.sequential { nn.linear(128), nn.tanh(), nn.linear(128), nn.tanh(), nn.linear(13) }

local function gradients(x)
  local y, rows = net(x), {}
  for index = 1, y:size(1) do
    rows[index] = F.grad(y:narrow(1, index - 1, 1), x)
  end
  return { value = y, derivative = F.stack(rows, 1) }
end

return nn.model {
  batch = 20,
  input = state,
  net = net,
  jacobian = true,
  functions = { gradients = { input = state, run = gradients } },
}
