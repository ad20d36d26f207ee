-- Tensors nested in plain tables, as in an LSTM's state or a keyed input.
local check = require "ingot.check"

local tree = {}

---The same nesting with each leaf replaced, visiting leaves in sorted order.
---@param value any
---@param replace fun(leaf: any): any
---@return any
function tree.map(value, replace)
  if value == nil then
    return nil
  elseif not check.is_plain(value) then
    return replace(value)
  end
  local result = {}
  for key, item in pairs(value) do
    result[key] = tree.map(item, replace)
  end
  return result
end

---@param value any
---@return any[]
function tree.leaves(value)
  local leaves = {}
  tree.map(value, function(leaf)
    leaves[#leaves + 1] = leaf
  end)
  return leaves
end

---The nesting of `like`, around other leaves.
---@param like any
---@param leaves any[]
---@return any
function tree.rebuild(like, leaves)
  local index = 0
  return tree.map(like, function()
    index = index + 1
    return leaves[index]
  end)
end

---The nesting of a value, with each tensor's type and shape.
---@param value any
---@return string
function tree.text(value)
  if not check.is_plain(value) then
    return value == nil and "nil" or value:dtype() .. " " .. check.shape_text(value:sizes())
  end
  local items = {}
  for key, item in pairs(value) do
    items[#items + 1] = (type(key) == "string" and key .. " = " or "") .. tree.text(item)
  end
  return "{ " .. table.concat(items, ", ") .. " }"
end

return tree
