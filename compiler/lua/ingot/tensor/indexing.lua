-- Reading and writing tensors at indices.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"

---@class Tensor
local Tensor = library.Tensor
---@class F
local F = library.F

---@param indices any
---@return Tensor
local function as_indices(indices)
  indices = check.is_plain(indices) and F.tensor(indices) or operand.tensor(indices)
  check.that(indices:dtype() == "int", "indices must be ints, not %ss: declare them with nn.int", indices:dtype())
  return indices
end

---Crops a tensor to the extents of the indices, along every axis but `spared`.
---@param x Tensor
---@param indices Tensor
---@param spared? integer
---@return Tensor
local function cropped(x, indices, spared)
  local shape, wanted = x:sizes(), indices:sizes()
  for position = 1, math.max(#shape, #wanted) do
    if #shape ~= #wanted or position - 1 ~= spared and wanted[position] > shape[position] then
      check.fail("indices %s do not fit %s", check.shape_text(wanted), check.shape_text(shape))
    end
    x = position - 1 == spared and x or x:narrow(position - 1, 0, wanted[position])
  end
  return x
end

---@param axis integer
---@param indices Tensor of this tensor's rank, and of the result's shape
---@return Tensor
function Tensor:gather(axis, indices)
  axis, indices = check.axis(axis, self:dim()), as_indices(indices)
  return core.gather(cropped(self, indices, axis), indices, axis)
end

---@param axis integer
---@param indices Tensor|integer[] a vector
---@return Tensor
function Tensor:index_select(axis, indices)
  axis, indices = check.axis(axis, self:dim()), as_indices(indices)
  check.that(indices:dim() <= 1, "the indices must be a vector, not %s", check.shape_text(indices:sizes()))
  local shape = {}
  for position = 1, self:dim() do
    shape[position] = position == axis + 1 and indices:numel() or 1
  end
  return core.gather(self, indices:reshape(shape), axis)
end

---This tensor with each of `values` added at its index along an axis.
---@param axis integer
---@param indices Tensor
---@param values Tensor
---@return Tensor
function Tensor:scatter_add(axis, indices, values)
  axis, indices = check.axis(axis, self:dim()), as_indices(indices)
  local target = cropped(self, indices, axis)
  values = cropped(operand.to(values, self:dtype()), indices)
  if check.same_shape(target:sizes(), self:sizes()) then
    return core.scatter(self, indices, values, axis)
  end
  local added = core.scatter(F.zeros_like(target), indices, values, axis)
  for other = 0, self:dim() - 1 do
    added = core.pad(added, other, 0, self:size(other) - target:size(other), 1, 0)
  end
  return self + added
end

---Which of the indices are the last along an axis to have their value.
---@param indices Tensor
---@param axis integer
---@return Tensor
local function last_of_their_kind(indices, axis)
  local sorted, order = indices:sort(axis)
  local ends_run = sorted:ne(core.pad(sorted, axis, -1, 1, 1, -1))
  return core.scatter(F.zeros_like(indices), order, ends_run:int(), axis):bool()
end

local SCATTER = { dim = check.NONE, index = check.NONE, src = check.NONE, value = check.NONE }

---This tensor with each element of `src`, or one `value`, put at its index along an axis. As in PyTorch, the last value
---for an index is the one that stays, though each gets the gradient.
---@param ... Tensor|number|integer[]|{ dim?: integer, index?: Tensor, src?: Tensor, value?: number }
---@return Tensor
function Tensor:scatter(...)
  local options = keywords({ "dim", "index", "src" }, SCATTER, ...)
  local axis, indices = check.axis(options.dim, self:dim()), as_indices(options.index)
  check.that((options.src == nil) ~= (options.value == nil), "needs either a tensor, src, or a number, value")
  local dtype, values = self:dtype(), options.src or options.value
  local is_written = F.zeros_like(self, { dtype = "int" }):scatter_add(axis, indices, F.ones_like(indices)):bool()
  if type(values) == "number" then
    return self:masked_fill(is_written, values)
  end
  local kind = dtype == "float" and "float" or "int"
  values = cropped(operand.to(values, dtype), indices):to(kind)
  -- Only a negative zero adds nothing to every float, a zero of either sign included.
  local nothing = operand.to(-0.0, kind)
  local staying = values:where(last_of_their_kind(indices, axis), nothing)
  if kind == "float" then
    staying = core.custom(staying, { values }, function(gradient)
      return gradient
    end)
  end
  return self:to(kind):masked_fill(is_written, nothing):scatter_add(axis, indices, staying):to(dtype)
end

-- For each way to reduce: what joins two values, and the float and the int that change nothing.
local REDUCTIONS = {
  sum = { op = "add", float = 0, int = 0 },
  mean = { op = "add", float = 0, int = 0 },
  prod = { op = "mul", float = 1, int = 1 },
  amax = { op = "maximum", float = -math.huge, int = -0x80000000 },
  amin = { op = "minimum", float = math.huge, int = 0x7fffffff },
}

---A scatter can only add, so the values are sorted by index, and each takes in those before it at doubling distances.
---@param op string
---@param x Tensor
---@param axis integer
---@param indices Tensor
---@param values Tensor
---@return Tensor joined the values for each element of `x`, or 0 if it has none
local function join_by_index(op, x, axis, indices, values)
  local sorted, order = indices:sort(axis)
  local distance = 1
  values = core.gather(values, order, axis)
  while distance < indices:size(axis) do
    local is_same = sorted:eq(core.pad(sorted, axis, distance, -distance, 1, -1))
    values = core.binary(op, values, core.pad(values, axis, distance, -distance, 1, 0)):where(is_same, values)
    distance = 2 * distance
  end
  return F.zeros_like(x):scatter_add(axis, sorted, values:where(sorted:ne(core.pad(sorted, axis, -1, 1, 1, -1)), 0))
end

---This tensor with each element of `src` joined to the one at its index along an axis.
---@param ... any dim, index, src, reduce, include_self
---@return Tensor
function Tensor:scatter_reduce(...)
  local defaults = { dim = check.NONE, index = check.NONE, src = check.NONE, reduce = check.NONE, include_self = true }
  local options = keywords({ "dim", "index", "src", "reduce" }, defaults, ...)
  local how = REDUCTIONS[check.choice(options.reduce, "reduce", { "sum", "prod", "mean", "amax", "amin" })]
  local op = how.op
  check.that(self:dtype() ~= "bool", "takes floats and ints, not bools")
  local axis, indices = check.axis(options.dim, self:dim()), as_indices(options.index)
  local values, is_float = cropped(operand.to(options.src, self:dtype()), indices), self:dtype() == "float"
  local counts = F.zeros_like(self, { dtype = "int" }):scatter_add(axis, indices, F.ones_like(indices))
  local start = options.include_self and self or self:masked_fill(counts:gt(0), is_float and how.float or how.int)
  if op == "add" then
    local total = start:scatter_add(axis, indices, values)
    counts = options.include_self and counts + 1 or counts:maximum(1)
    return options.reduce == "sum" and total or is_float and total / counts or total // counts
  end
  local result = core.binary(op, start, join_by_index(op, self, axis, indices, values)):where(counts:gt(0), start)
  if op == "mul" or not is_float then
    return result
  end
  -- As in PyTorch, all that tie for an extreme share its gradient evenly.
  local own_ties, ties = start:eq(result), values:eq(result:gather(axis, indices))
  local sharers = self:eq(result):float():scatter_add(axis, indices, ties:float())
  local shared = start:where(own_ties, 0):scatter_add(axis, indices, values:where(ties, 0)) / sharers:maximum(1)
  return core.custom(result, { shared }, function(gradient)
    return gradient
  end)
end

---@param labels Tensor
---@param ... integer|{ num_classes: integer }
---@return Tensor ints with a new last axis
function F.one_hot(labels, ...)
  local classes = check.size(keywords({ "num_classes" }, { num_classes = check.NONE }, ...).num_classes, "num_classes")
  return F.arange(classes):eq(core.checked(as_indices(labels), classes):unsqueeze(-1)):int()
end
