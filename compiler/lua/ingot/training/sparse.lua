-- The gradient of a table as the rows that were looked up, so that working with it costs nothing for the others.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"

local F = library.F

local sparse = {}

---Sorts rows by their indices, and adds up each run of equal ones in its first place. The other places get zeros.
---@param indices Tensor [count]
---@param rows Tensor [count, ...]
---@return Tensor indices [count, 1, ...]
---@return Tensor sums [count, ...]
---@return Tensor is_first [count, 1, ...]
local function coalesce(indices, rows)
  local count, column = indices:size(0), rows:sizes()
  for axis = 2, #column do
    column[axis] = 1
  end
  local order = core.argsort(indices, 0, count, false)
  local sorted = core.gather(indices, order, 0)
  local is_first = sorted:ne(core.pad(sorted, 0, 1, 0, 1, -1):narrow(0, 0, count))
  -- Each place learns where its run starts, by looking twice as far back each time.
  local start, reach = F.arange(count):where(is_first, 0), 1
  while reach < count do
    start, reach = start:maximum(core.pad(start, 0, reach, -reach, 1, 0)), 2 * reach
  end
  start = start:maximum(0):minimum(count - 1):reshape(column)
  local sums = core.scatter(F.zeros_like(rows), start, core.gather(rows, order:reshape(column), 0), 0)
  return sorted:reshape(column), sums, is_first:reshape(column)
end

---@param gradient Tensor sparse or dense
---@return Tensor
function sparse.sum_of_squares(gradient)
  local indices, rows = core.sparse_rows(gradient)
  if indices and rows:numel() < gradient:numel() then
    gradient = select(2, coalesce(indices, rows))
  end
  return gradient:square():sum()
end

---The rule, applied once to each row that has a gradient.
---@param update UpdateRule
---@return UpdateRule
function sparse.on_rows(update)
  return function(weight, gradient, state, step)
    local looked_up, given = core.sparse_rows(gradient)
    check.that(
      looked_up,
      "the gradient of '%s' is dense: it must come from lookups alone, as in nn.embedding, and not be summed over "
        .. "batches or ranks. Leave it out with params, or use nn.adam",
      step.name
    )
    local indices, sums, is_first = coalesce(looked_up --[[@as Tensor]], given)
    local function with_rows(whole, rows)
      return core.scatter(whole, indices, (rows - core.gather(whole, indices, 0)):where(is_first, 0), 0)
    end
    local state_rows = {}
    for name, whole in pairs(state) do
      state_rows[name] = core.gather(whole, indices, 0)
    end
    local weight_rows = update(core.gather(weight, indices, 0), sums, state_rows, step)
    for name, rows in pairs(state_rows) do
      state[name] = with_rows(state[name], rows)
    end
    return with_rows(weight, weight_rows)
  end
end

return sparse
