-- Constants, shapes and rearrangements: most of what shape arithmetic is made of.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, registry.define, registry.supports
local INTEGER, INTEGERS = registry.INTEGER, registry.INTEGERS

local MAX_PIECES = 65536

-- graph.lua takes a Constant that holds a tensor or floats, and an Identity, as another name for a value.
define("Identity", "any", {}, function(_, x)
  return x
end)

local CONSTANT = { value_int = INTEGER, value_ints = INTEGERS, value_float = registry.NUMBER }

define("Constant", "", CONSTANT, function(node)
  local list, number = node.value_ints, node.value_int or node.value_float
  check.that(list or number, "has no value")
  local dtype = (node.value_ints or node.value_int) and "int" or "float"
  return values.known(dtype, list and { #list } or {}, list or { number })
end)

define("ConstantOfShape", "integers", { value = registry.TENSOR }, function(node, shape)
  local dtype = node.value and values.supported_type(node.value.data_type) or "float"
  local items = node.value and core.onnx_numbers(node.value.stored) or { 0.0 }
  check.that(#items == 1, "the value must have one element, not %d", #items)
  return values.expand(values.known(dtype, {}, items, values.narrow_type((node.value or {}).data_type)), shape)
end)

define("Range", "known numbers numbers", { stash_type = 1 }, function(_, first, limit, delta)
  local start, stop, step = first.items[1], limit[1], delta[1]
  check.that(start and stop and step and step ~= 0, "needs a start, a limit, and a delta that is not 0")
  local shape = { check.integer(math.max(math.ceil((stop - start) / step), 0), "the count") }
  if not values.folds(shape, {}) then
    supports(math.max(math.abs(start), math.abs(stop)) <= 0x7fffffff, "a range beyond 32 bits")
    return F.arange(shape[1]) * step + start
  end
  return values.generate(first:dtype(), shape, function(index)
    return start + index * step
  end)
end)

define("EyeLike", "value", { dtype = INTEGER, k = 0 }, function(node, x)
  check.that(x:dim() == 2, "needs a matrix, not %s", check.shape_text(x:sizes()))
  local offset = math.max(-x:size(0), math.min(node.k, x:size(1)))
  local is_one = (F.arange(x:size(0)) + offset):unsqueeze(1):eq(F.arange(x:size(1)))
  return is_one:to(values.held_as(node.dtype and values.known(values.supported_type(node.dtype), {}, {}) or x))
end)

define("Shape", "shaped", { start = 0, ["end"] = math.maxinteger }, function(node, x)
  local rank = x:dim()
  local first = math.max(node.start < 0 and node.start + rank or math.min(node.start, rank), 0)
  local last = math.min(node["end"] < 0 and node["end"] + rank or node["end"], rank)
  local extents = { table.unpack(x:sizes(), first + 1, last) }
  return values.known("int", { #extents }, extents)
end)

define("Size", "shaped", {}, function(_, x)
  return values.known("int", {}, { x:numel() })
end)

define("Reshape", "value integers", { allowzero = 0 }, function(node, x, wanted)
  local shape, from, open = {}, x:sizes(), nil
  for position, extent in ipairs(wanted) do
    shape[position] = extent == 0 and node.allowzero == 0 and from[position] or extent
    if extent == -1 and not open then
      open, shape[position] = position, 1
    end
  end
  if open then
    shape[open] = x:numel() // math.max(values.count(shape), 1)
  end
  if values.count(shape) ~= x:numel() then
    check.fail("cannot reshape %s to %s", check.shape_text(from), check.shape_text(wanted))
  end
  return x:reshape(shape)
end)

define("Flatten", "value", { axis = 1 }, function(node, x)
  local axis = node.axis == x:dim() and node.axis or values.axis(node.axis, x:dim())
  return x:reshape { values.count(x:sizes(), 1, axis), values.count(x:sizes(), axis + 1) }
end)

define("Squeeze", "value integers?", { axes = INTEGERS }, function(node, x, given)
  local axes, chosen, shape = given or node.axes or {}, {}, {}
  for _, axis in ipairs(axes) do
    check.that(x:size(axis) == 1, "axis %d of %s is not 1", axis, check.shape_text(x:sizes()))
    chosen[axis % x:dim() + 1] = true
  end
  for position, extent in ipairs(x:sizes()) do
    shape[#shape + 1] = (extent ~= 1 or #axes > 0 and not chosen[position]) and extent or nil
  end
  return x:reshape(shape)
end)

define("Unsqueeze", "value integers?", { axes = INTEGERS }, function(node, x, given)
  local axes, shape = given or node.axes or {}, x:sizes()
  axes = check.axes(#shape + #axes, axes)
  table.sort(axes)
  for _, axis in ipairs(axes) do
    table.insert(shape, axis + 1, 1)
  end
  return x:reshape(shape)
end)

define("Transpose", "value", { perm = INTEGERS }, function(node, x)
  local reversed = {}
  for position = 1, x:dim() do
    reversed[position] = x:dim() - position
  end
  return x:permute(node.perm or reversed)
end)

define("Expand", "value integers", {}, function(_, x, shape)
  return values.expand(x, values.broadcast_shape(x:sizes(), shape))
end)

define("Tile", "value integers", {}, function(_, x, counts)
  check.that(#counts == x:dim(), "needs %d repeats, not %d", x:dim(), #counts)
  local single, repeated, shape = {}, {}, x:sizes()
  for position, extent in ipairs(x:sizes()) do
    table.move({ 1, extent }, 1, 2, #single + 1, single)
    table.move({ counts[position], extent }, 1, 2, #repeated + 1, repeated)
    shape[position] = extent * counts[position]
  end
  return values.expand(x:reshape(single), repeated):reshape(shape)
end)

define("Concat", "value*", { axis = 1 }, function(node, first, ...)
  return values.concat({ first, ... }, values.axis(node.axis, first:dim()))
end)

---@param x Value
---@param axis integer
---@param count integer of pieces
---@param sizes integer|integer[] of each piece, or of all but those at the end
---@return Value[]
local function split(x, axis, count, sizes)
  local extent, start, pieces = x:size(axis), 0, {}
  supports(count <= MAX_PIECES, "a split into more than %d pieces", MAX_PIECES)
  for position = 1, count do
    local size = type(sizes) == "table" and sizes[position] or math.min(sizes --[[@as integer]], extent - start)
    check.that(size >= 0 and size <= extent - start, "the sizes do not add up to %d", extent)
    pieces[position], start = values.slice(x, axis % x:dim(), start, size, 1), start + size
  end
  check.that(start == extent, "the sizes do not add up to %d", extent)
  return pieces
end

define("Split", "value integers?", { axis = 0, split = INTEGERS, num_outputs = INTEGER }, function(node, x, given)
  local sizes, count = given or node.split, node.output_count
  check.that((sizes and #sizes or node.num_outputs or count) == count, "the pieces do not match its %d outputs", count)
  return table.unpack(split(x, node.axis, count, sizes or -(-x:size(node.axis) // count)))
end)

define("SplitToSequence", "value known?", { axis = 0, keepdims = 1 }, function(node, x, given)
  check.that(not given or given:dtype() == "int", "the sizes must be integers")
  if given and given:dim() > 0 then
    return split(x, node.axis, given:numel(), given.items)
  end
  local size, shape = check.size(given and given.items[1] or 1, "the size"), x:sizes()
  local pieces = split(x, node.axis, -(-x:size(node.axis) // size), size)
  table.remove(shape, node.axis % #shape + 1)
  for position, piece in ipairs(pieces) do
    pieces[position] = not given and node.keepdims == 0 and piece:reshape(shape) or piece
  end
  return pieces
end)

---@param x Tensor
---@param size integer
---@return integer ... batch, channels, height, width
local function image_extents(x, size)
  check.that(x:dim() == 4, "needs [batch, channels, height, width], but got %s", check.shape_text(x:sizes()))
  check.size(size, "blocksize")
  return x:shape()
end

define("DepthToSpace", "tensor", { blocksize = 0, mode = "DCR" }, function(node, x)
  local size = node.blocksize
  local n, _, h, w = image_extents(x, size)
  local blocks = registry.choose(node, "mode", { DCR = true, CRD = false })
      and x:reshape(n, size, size, -1, h, w):permute(0, 3, 4, 1, 5, 2)
    or x:reshape(n, -1, size, size, h, w):permute(0, 1, 4, 2, 5, 3)
  return blocks:reshape(n, -1, h * size, w * size)
end)

define("SpaceToDepth", "tensor", { blocksize = 0, mode = "DCR" }, function(node, x)
  local size = node.blocksize
  local n, c, h, w = image_extents(x, size)
  local order = registry.choose(node, "mode", { DCR = { 0, 3, 5, 1, 2, 4 }, CRD = { 0, 1, 3, 5, 2, 4 } })
  return x:reshape(n, c, h // size, size, w // size, size):permute(order):flatten(1, 3)
end)
