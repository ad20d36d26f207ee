-- Joining, padding and masking tensors, and reading or writing them at indices.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"
local stream = require "ingot.stream"

---@class Tensor
local Tensor = library.Tensor
---@class F
local F = library.F

---A list of tensors, brought to one type.
---@param tensors any
---@return Tensor[]
local function promoted(tensors)
  local dtype, pieces = "bool", {}
  for _, tensor in ipairs(check.list(tensors, "the tensors")) do
    dtype = operand.wider(dtype, core.dtype(tensor))
  end
  for index, tensor in ipairs(tensors) do
    pieces[index] = operand.to(tensor, dtype)
  end
  check.that(#pieces > 0, "the list of tensors is empty")
  return pieces
end

---@param tensors Tensor[]
---@param ... integer|{ dim?: integer }
---@return Tensor
function F.cat(tensors, ...)
  local pieces = promoted(tensors)
  check.that(pieces[1]:dim() > 0, "cannot concatenate scalars: use F.stack")
  return core.concat(pieces, check.axis(keywords({ "dim" }, { dim = 0 }, ...).dim, pieces[1]:dim()))
end

---@param tensors Tensor[]
---@param ... integer|{ dim?: integer }
---@return Tensor
function F.stack(tensors, ...)
  local pieces = promoted(tensors)
  local shape = pieces[1]:sizes()
  local axis = check.axis(keywords({ "dim" }, { dim = 0 }, ...).dim, #shape + 1)
  for index, piece in ipairs(pieces) do
    if not check.same_shape(piece:sizes(), shape) then
      check.fail("cannot stack %s with %s", check.shape_text(shape), check.shape_text(piece:sizes()))
    end
    pieces[index] = piece:unsqueeze(axis)
  end
  return core.concat(pieces, axis)
end

---For each mode but "constant", `count` elements to go before an axis, or after it.
---@type table<string, fun(x: Tensor, axis: integer, count: integer, after: boolean): Tensor>
local margins = {}

function margins.reflect(x, axis, count, after)
  check.that(count < x:size(axis), "reflection needs padding below the extent %d, not %d", x:size(axis), count)
  return core.slice(x, axis, after and x:size(axis) - 2 or count, count, -1)
end

function margins.replicate(x, axis, count, after)
  local shape = x:sizes()
  shape[axis + 1] = count
  return core.broadcast(x:narrow(axis, after and -1 or 0, 1), shape)
end

function margins.circular(x, axis, count, after)
  check.that(count <= x:size(axis), "circular padding is at most the extent %d, not %d", x:size(axis), count)
  return x:narrow(axis, after and 0 or -count, count)
end

---@param x Tensor
---@param amounts integer[] before and after the last axis, then the axis before it, and so on; a negative one crops
---@param ... string|number|{ mode?: "constant"|"reflect"|"replicate"|"circular", value?: number }
---@return Tensor
function F.pad(x, amounts, ...)
  x, amounts = operand.tensor(x), check.integers("the padding", check.list(amounts, "the padding"))
  local options = keywords({ "mode", "value" }, { mode = "constant", value = 0 }, ...)
  local margin = margins[check.choice(options.mode, "mode", { "constant", "reflect", "replicate", "circular" })]
  check.that(type(options.value) == "number", "value must be a number, not %s", check.show(options.value))
  check.that(not margin or options.value == 0, "only constant padding takes a value")
  check.that(#amounts % 2 == 0, "the padding needs two amounts for each axis, not %d in all", #amounts)
  check.that(#amounts <= 2 * x:dim(), "cannot pad %d axes of %s", #amounts // 2, check.shape_text(x:sizes()))
  for pair = 1, #amounts // 2 do
    local axis, before, after = x:dim() - pair, amounts[2 * pair - 1], amounts[2 * pair]
    if options.mode == "circular" then -- it wraps what the crop leaves, where the other modes crop last
      x = core.pad(x, axis, math.min(before, 0), math.min(after, 0), 1, 0)
      before, after = math.max(before, 0), math.max(after, 0)
    end
    local mirrored = margin and stream.mirror(x, axis, math.max(before, 0), math.max(after, 0), options.mode)
    if mirrored then
      x, before, after = mirrored, math.min(before, 0), math.min(after, 0)
    elseif margin then
      local pieces = { x }
      if before > 0 then
        table.insert(pieces, 1, margin(x, axis, before, false))
      end
      if after > 0 then
        table.insert(pieces, margin(x, axis, after, true))
      end
      x, before, after = core.concat(pieces, axis), math.min(before, 0), math.min(after, 0)
    end
    x = stream.pad(x, axis, before, after, options.value)
  end
  return x
end

---@param shift integer
---@param ... integer|{ dims?: integer } by default the tensor is rolled as if flat
---@return Tensor
function Tensor:roll(shift, ...)
  local axis = keywords({ "dims" }, { dims = check.NONE }, ...).dims
  if axis == nil then
    return self:flatten():roll(shift, 0):reshape(self:sizes())
  end
  local extent = self:size(axis)
  shift = check.integer(shift, "the shift") % extent
  return shift == 0 and self or F.cat({ self:narrow(axis, -shift, shift), self:narrow(axis, 0, extent - shift) }, axis)
end

---How far each element of a matrix is above a diagonal.
---@param x Tensor
---@param ... integer|{ diagonal?: integer }
---@return Tensor
local function height(x, ...)
  local diagonal = check.integer(keywords({ "diagonal" }, { diagonal = 0 }, ...).diagonal, "diagonal")
  check.that(x:dim() >= 2, "needs a matrix, not %s", check.shape_text(x:sizes()))
  return F.arange(x:size(-1)) - (F.arange(x:size(-2)) + diagonal):unsqueeze(1)
end

---@param ... integer|{ diagonal?: integer }
---@return Tensor
function Tensor:tril(...)
  return self:masked_fill(height(self, ...):gt(0), 0)
end

---@param ... integer|{ diagonal?: integer }
---@return Tensor
function Tensor:triu(...)
  return self:masked_fill(height(self, ...):lt(0), 0)
end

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

---@param labels Tensor
---@param ... integer|{ num_classes: integer }
---@return Tensor ints with a new last axis
function F.one_hot(labels, ...)
  local classes = check.size(keywords({ "num_classes" }, { num_classes = check.NONE }, ...).num_classes, "num_classes")
  return F.arange(classes):eq(core.checked(as_indices(labels), classes):unsqueeze(-1)):int()
end
