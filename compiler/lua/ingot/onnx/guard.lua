-- A branch that is chosen when the model runs is computed either way, as is a loop that has stopped. What goes wrong
-- there must not fail the call.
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

return guard
