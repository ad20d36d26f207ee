-- Rewords those of Lua's own errors that a model script often meets. The host passes every cause through here.
local check = require "ingot.check"
local library = require "ingot.library"
local scope = require "ingot.scope"

local SHAPE_HINT = "write x:size(axis), with axes from 0, or x:sizes() for a table"

---A method that is used as if it were a field, as `shape` is in PyTorch.
---@param cause string
---@return string?
local function method_as_field(cause)
  local name = cause:match "^attempt to .* a function value %(field '([%w_]+)'%)$"
  if name == "shape" or name == "size" or name == "sizes" then
    return ("%s is a method, not a field: %s"):format(name, SHAPE_HINT)
  elseif name and library.Tensor[name] then
    return ("%s: a tensor's %s is a method, so write x:%s()"):format(cause, name, name)
  end
end

---An absent child is nil, so a misspelt one fails only where it is used.
---@param cause string
---@return string?
local function absent_child(cause)
  if not scope.absent then
    return nil
  end
  local layer, key = scope.absent.layer, scope.absent.key
  local suggestion = check.suggestion(key, layer)
  local absent = ("the module has no '%s'%s"):format(key, suggestion)
  local name = cause:match "^attempt to .* a nil value %(%a+ '([%w_]+)'%)$"
  if name == key then
    return absent
  elseif suggestion ~= "" and (cause:find "%f[%w]got nil%f[%W]" or cause:find "%f[%w]not nil%f[%W]") then
    return cause:gsub(": is an argument missing.*", "") .. ": " .. absent
  end
end

---@param cause string
---@return string?
local function overflow(cause)
  return cause:find "stack overflow$" and "stack overflow: is there an endless recursion?" or nil
end

---@param cause string
---@return string
return function(cause)
  return method_as_field(cause) or absent_child(cause) or overflow(cause) or cause
end
