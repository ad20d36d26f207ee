-- Shapes, and the movements that only index a tensor differently.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"

---@class Tensor
local Tensor = library.Tensor

---@param shape Shape
---@param first? integer
---@param last? integer
---@return integer
local function product(shape, first, last)
  local result = 1
  for index = first or 1, last or #shape do
    check.that(shape[index] <= (1 << 40) // result, "a tensor is too large: over 2^40 elements")
    result = result * shape[index]
  end
  return result
end

---A shape with its extents `first` to `last`, counted from 1, replaced by others.
---@param shape Shape
---@param first integer
---@param last integer
---@param extents Shape
---@return Shape
local function spliced(shape, first, last, extents)
  local result = table.move(shape, 1, first - 1, 1, {})
  table.move(extents, 1, #extents, first, result)
  return table.move(shape, last + 1, #shape, #result + 1, result)
end

---@return Shape
function Tensor:sizes()
  return core.sizes(self)
end

---@return integer ... every extent
function Tensor:shape()
  return table.unpack(self:sizes())
end

---@return integer
function Tensor:dim()
  return #self:sizes()
end

---@return integer
function Tensor:numel()
  return product(self:sizes())
end

---@param axis integer
---@return integer
function Tensor:size(axis)
  local shape = self:sizes()
  check.that(axis ~= nil, "needs an axis: x:sizes() and x:shape() give every extent")
  check.that(#shape > 0, "a scalar has no axes")
  return shape[check.axis(axis, #shape) + 1]
end

---Works out the one extent that may be -1.
---@param shape Shape
---@param from Shape
---@return Shape
local function resolved(shape, from)
  local result, unknown = {}, nil
  for index, extent in ipairs(shape) do
    if extent == -1 then
      check.that(not unknown, "only one extent can be -1, but the shape is %s", check.shape_text(shape))
      unknown = index
    end
    result[index] = extent == -1 and 1 or check.size(extent, "an extent")
  end
  if unknown then
    result[unknown] = math.max(product(from) // product(result), 1)
  end
  if product(result) ~= product(from) then
    check.fail("cannot reshape %s to %s", check.shape_text(from), check.shape_text(shape))
  end
  return result
end

---@param ... integer|Shape one extent may be -1
---@return Tensor
function Tensor:reshape(...)
  return core.reshape(self, resolved(check.integers("the shape", ...), self:sizes()))
end

Tensor.view = Tensor.reshape

---Does nothing, since layouts are the compiler's to choose.
---@return Tensor
function Tensor:contiguous()
  return self
end

---@param ... integer|{ start_dim?: integer, end_dim?: integer }
---@return Tensor
function Tensor:flatten(...)
  local options, shape = keywords({ "start_dim", "end_dim" }, { start_dim = 0, end_dim = -1 }, ...), self:sizes()
  local first, last = check.axis(options.start_dim, #shape) + 1, check.axis(options.end_dim, #shape) + 1
  check.that(first <= last, "start_dim comes after end_dim")
  return core.reshape(self, #shape == 0 and { 1 } or spliced(shape, first, last, { product(shape, first, last) }))
end

---@param axis integer
---@param ... integer|Shape what the axis is split into
---@return Tensor
function Tensor:unflatten(axis, ...)
  local extents = resolved(check.integers("the shape", ...), { self:size(axis) })
  local position = check.axis(axis, self:dim()) + 1
  return core.reshape(self, spliced(self:sizes(), position, position, extents))
end

---Drops those of some axes, by default of all, whose extent is 1.
---@param ... integer|integer[]
---@return Tensor
function Tensor:squeeze(...)
  local shape, axes, chosen, result = self:sizes(), check.axes(self:dim(), ...), {}, {}
  for _, axis in ipairs(axes) do
    chosen[axis + 1] = true
  end
  for position, extent in ipairs(shape) do
    if extent > 1 or #axes > 0 and not chosen[position] then
      result[#result + 1] = extent
    end
  end
  return core.reshape(self, result)
end

---@param axis integer
---@return Tensor
function Tensor:unsqueeze(axis)
  local shape = self:sizes()
  table.insert(shape, check.axis(axis, #shape + 1) + 1, 1)
  return core.reshape(self, shape)
end

---@param ... integer|Shape -1 keeps an extent
---@return Tensor
function Tensor:expand(...)
  local shape, from = check.integers("the shape", ...), self:sizes()
  for index, extent in ipairs(shape) do
    shape[index] = extent == -1 and from[index + #from - #shape] or check.size(extent, "an extent")
  end
  return core.broadcast(self, shape)
end

---@param other Tensor
---@return Tensor
function Tensor:expand_as(other)
  return core.broadcast(self, core.sizes(other))
end

---@param ... integer|integer[] for each axis of the result, the axis of this tensor that it is
---@return Tensor
function Tensor:permute(...)
  local rank, order = self:dim(), check.integers("the axes", ...)
  if #order ~= rank then
    check.fail("a permutation of %s needs %d axes, not %d", check.shape_text(self:sizes()), rank, #order)
  end
  return core.permute(self, check.axes(rank, order))
end

---@param rank integer
---@return integer[]
local function unpermuted(rank)
  local order = {}
  for axis = 1, rank do
    order[axis] = axis - 1
  end
  return order
end

---@param a integer
---@param b integer
---@return Tensor
function Tensor:transpose(a, b)
  local order = unpermuted(self:dim())
  a, b = check.axis(a, #order) + 1, check.axis(b, #order) + 1
  order[a], order[b] = order[b], order[a]
  return core.permute(self, order)
end

---@return Tensor
function Tensor:t()
  check.that(self:dim() <= 2, "takes at most 2 axes, not %d: write x:transpose(-2, -1)", self:dim())
  return self:transpose(0, -1)
end

---@param source integer
---@param destination integer
---@return Tensor
function Tensor:movedim(source, destination)
  local order = unpermuted(self:dim())
  source, destination = check.axis(source, #order), check.axis(destination, #order)
  if source ~= destination then
    table.insert(order, destination + 1, table.remove(order, source + 1))
  end
  return core.permute(self, order)
end

---@param ... integer|integer[] axes
---@return Tensor
function Tensor:flip(...)
  local shape, result = self:sizes(), self
  check.that(... ~= nil, "needs the axes to flip")
  for _, axis in ipairs(check.axes(#shape, ...)) do
    result = #shape > 0 and core.slice(result, axis, shape[axis + 1] - 1, shape[axis + 1], -1) or result
  end
  return result
end

---@param axis integer
---@param start integer negative from the end
---@param length integer
---@return Tensor
function Tensor:narrow(axis, start, length)
  local extent = self:size(axis)
  start, length = check.integer(start, "start"), check.size(length, "length")
  local first = start < 0 and start + extent or start
  if first < 0 or first > extent - length then
    local shape = check.shape_text(self:sizes())
    check.fail("cannot take %d from index %d along axis %d of %s", length, start, axis, shape)
  end
  return core.slice(self, check.axis(axis, self:dim()), first, length, 1)
end

---@param axis integer
---@param index integer negative from the end
---@return Tensor
function Tensor:select(axis, index)
  local extent = self:size(axis)
  index = check.integer(index, "the index")
  if index < -extent or index >= extent then
    check.fail("index %d is out of range for axis %d of %s", index, axis, check.shape_text(self:sizes()))
  end
  return self:narrow(axis, index, 1):squeeze(axis)
end

---Windows along an axis, each along a new last axis.
---@param axis integer
---@param size integer
---@param step integer
---@return Tensor
function Tensor:unfold(axis, size, step)
  return core.window(self, check.axis(axis, self:dim()), check.size(size, "size"), check.size(step, "step"), 1)
end

---@param sizes integer|integer[] of each piece (the last may be shorter), or a list of them all
---@param ... integer|{ dim?: integer }
---@return Tensor ... the pieces
function Tensor:split(sizes, ...)
  local axis = keywords({ "dim" }, { dim = 0 }, ...).dim
  local extent, pieces, start = self:size(axis), {}, 0
  if check.is_plain(sizes) then
    local total = 0
    for _, size in ipairs(check.shape(sizes)) do
      total = total + size
    end
    check.that(total == extent, "the sizes add up to %d, but axis %d has %d", total, axis, extent)
  end
  while start < extent do
    local size = check.is_plain(sizes) and sizes[#pieces + 1] or math.min(check.size(sizes, "the size"), extent - start)
    pieces[#pieces + 1], start = self:narrow(axis, start, size), start + size
  end
  return table.unpack(pieces)
end

---@param chunks integer the most pieces that there will be
---@param ... integer|{ dim?: integer }
---@return Tensor ... the pieces
function Tensor:chunk(chunks, ...)
  local axis = keywords({ "dim" }, { dim = 0 }, ...).dim
  return self:split(-(-self:size(axis) // check.size(chunks, "chunks")), axis)
end

---@param ... integer|{ dim?: integer }
---@return Tensor ... each slice along an axis
function Tensor:unbind(...)
  local axis, slices = keywords({ "dim" }, { dim = 0 }, ...).dim, {}
  for index = 1, self:size(axis) do
    slices[index] = self:select(axis, index - 1)
  end
  return table.unpack(slices)
end

---Repeats an axis: as a whole if `position` is the axis itself, or element by element if it is the next.
---@param x Tensor
---@param axis integer
---@param position integer
---@param count integer
---@return Tensor
local function repeated(x, axis, position, count)
  local shape = x:sizes()
  local widened = core.broadcast(x:unsqueeze(position), spliced(shape, position + 1, position, { count }))
  shape[axis + 1] = shape[axis + 1] * count
  return core.reshape(widened, shape)
end

---@param ... integer|integer[] how many copies go along each of the last axes
---@return Tensor
function Tensor:tile(...)
  local counts, result = check.shape(...), self
  while result:dim() < #counts do
    result = result:unsqueeze(0)
  end
  for index, count in ipairs(counts) do
    local axis = result:dim() - #counts + index - 1
    result = count > 1 and repeated(result, axis, axis, count) or result
  end
  return result
end

---@param repeats integer
---@param ... integer|{ dim?: integer } by default the tensor is flattened first
---@return Tensor
function Tensor:repeat_interleave(repeats, ...)
  local axis = keywords({ "dim" }, { dim = check.NONE }, ...).dim
  local x = axis and self:dim() > 0 and self or self:flatten()
  axis = check.axis(axis or 0, x:dim())
  return repeated(x, axis, axis + 1, check.size(repeats, "repeats"))
end
