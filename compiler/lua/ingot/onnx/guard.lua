-- A branch that is chosen when the model runs is computed either way, as is a loop that has stopped. What goes wrong
-- there must not fail the call, nor reach a gradient.
local core = require "ingot.core"

local guard = {}

---@type Tensor?
local active

---Calls `body` for results that are used only if a bool scalar is true.
---@param condition Tensor
---@param body function
---@param ... any
---@return any ...
function guard.within(condition, body, ...)
  local outer = active
  local _ <close> = setmetatable({}, {
    __close = function()
      active = outer
    end,
  })
  active = outer and outer & condition or condition
  return body(...)
end

---@param indices Tensor that are about to be checked
---@return Tensor
function guard.indices(indices)
  return active and indices:where(active, 0) or indices
end

---@param x any an input of a step
---@return any x with no gradient if the step is unused, where zero times an infinite slope would give NaN
function guard.gradient(x)
  return active and core.is_tensor(x) and x:dtype() == "float" and x:where(active, x:detach()) or x
end

return guard
