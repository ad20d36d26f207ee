-- Sorting along an axis. A NaN is greater than any number, and equal elements keep their order.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"

---@class Tensor
local Tensor = library.Tensor

---@alias SortArgument integer|boolean|{ dim?: integer, descending?: boolean, stable?: boolean }

---@param x Tensor
---@param axis any
---@param count? integer by default all
---@param descending boolean
---@return Tensor values
---@return Tensor indices
local function first_in_order(x, axis, count, descending)
  axis = check.axis(axis, x:dim())
  if x:dim() == 0 then
    local values, indices = first_in_order(x:flatten(), 0, count, descending)
    return values:squeeze(), indices:squeeze()
  end
  local indices = core.argsort(x:dtype() == "bool" and x:int() or x, axis, count or x:size(axis), descending)
  return core.gather(x, indices, axis), indices
end

---@param ... SortArgument
---@return Tensor values
---@return Tensor indices
function Tensor:sort(...)
  local options = keywords({ "dim", "descending" }, { dim = -1, descending = false, stable = true }, ...)
  return first_in_order(self, options.dim, nil, options.descending)
end

---@param ... SortArgument
---@return Tensor
function Tensor:argsort(...)
  return (select(2, Tensor.sort(self, ...)))
end

---@param ... integer|boolean|{ k?: integer, dim?: integer, largest?: boolean, sorted?: boolean }
---@return Tensor values
---@return Tensor indices
function Tensor:topk(...)
  local options = keywords(
    { "k", "dim", "largest", "sorted" },
    { k = check.NONE, dim = -1, largest = true, sorted = true },
    ...
  )
  return first_in_order(self, options.dim, check.size(options.k, "k"), options.largest)
end
