-- Joining, padding and masking tensors.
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
