-- One row, with a number for each tensor that depends on all its elements and on their order.
local F = require "ingot.functional"

return function(tensors)
  local numbers = {}
  for index, tensor in ipairs(tensors) do
    local count = tensor:numel()
    numbers[index] = (tensor:float():reshape(-1) * F.linspace(1, 2, count + 1):narrow(0, 0, count)):mean()
  end
  return F.stack(numbers, 0):unsqueeze(0)
end
