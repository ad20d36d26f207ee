-- Shapes, slices and rearrangements.
local builtin = require "ingot.tflite.builtin"
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, alias, define, onnx = library.F, builtin.alias, builtin.define, registry.call

---@param names string
---@param signature string
---@param run fun(call: TfliteCall, ...: any): ...
---@param options? string
local function movement(names, signature, run, options)
  define(names, { signature = signature, run = run, options = options, moves = true })
end

alias("SHAPE", "Shape")
alias("RANGE", "Range")
alias("TILE", "Tile", { moves = true })
alias("EXPAND_DIMS", "Unsqueeze", { moves = true })
alias("BROADCAST_TO", "Expand", { moves = true })
alias("GATHER_ND", "GatherND", { moves = true })
alias("CONCATENATION", "Concat", {
  options = "axis:i4 activation:b",
  attributes = function(call)
    return { axis = call.axis }
  end,
})

movement("RESHAPE", "value integers?", function(call, x, shape)
  return onnx("Reshape", { allowzero = 1 }, x, shape or call.shape)
end, "shape:v")

movement("SQUEEZE", "value", function(call, x)
  return onnx("Squeeze", {}, x, call.axes)
end, "axes:v")

movement("TRANSPOSE", "value integers", function(_, x, order)
  return x:permute(order)
end)

movement("FILL", "integers value", function(_, shape, x)
  return values.expand(x, shape)
end)

movement("ZEROS_LIKE", "value", function(_, x)
  return values.expand(values.known(x:dtype(), {}, { values.convert(0, x:dtype()) }), x:sizes())
end)

movement("GATHER", "value value", function(call, x, indices)
  registry.choose(call, "batch_dims", { [0] = true })
  return onnx("Gather", { axis = call.axis }, x, indices)
end, "axis:i4 batch_dims:i4")

-- The rows are looked up as ints, so that the table is never floats.
define("EMBEDDING_LOOKUP", {
  signature = "value weight",
  exact = function(_, indices, rows)
    return onnx("Gather", {}, rows, indices)
  end,
  run = function(_, indices, rows)
    return onnx("Gather", {}, rows, indices)
  end,
})

movement("ONE_HOT", "tensor integers tensor tensor", function(call, indices, depth, on, off)
  local is_hot = indices:unsqueeze(-1):eq(F.arange(depth[1]))
  return F.where(is_hot, on, off):movedim(-1, call.axis)
end, "axis:i4")

movement("REVERSE_V2", "value integers", function(_, x, axes)
  for _, axis in ipairs(axes) do
    x = values.slice(x, values.axis(axis, x:dim()), x:size(axis) - 1, x:size(axis), -1)
  end
  return x
end)

movement("SLICE", "value integers integers", function(_, x, starts, sizes)
  check.that(#starts == x:dim() and #sizes == x:dim(), "needs a start and a size for each of %d axes", x:dim())
  for position, extent in ipairs(x:sizes()) do
    local start = starts[position]
    local size = sizes[position] == -1 and extent - start or sizes[position]
    check.that(start >= 0 and size >= 0 and size <= extent - start, "%d from %d do not fit in %d", size, start, extent)
    x = size == extent and x or values.slice(x, position - 1, start, size, 1)
  end
  return x
end)

movement("STRIDED_SLICE", "value integers integers integers", function(call, x, starts, stops, steps)
  registry.choose(call, "offset", { [0] = true })
  check.that(#starts == #stops and #starts == #steps, "needs as many starts as stops and steps")
  local function has(mask, position)
    return call[mask] >> position - 1 & 1 == 1
  end
  local axis, spare = 0, x:dim()
  for position = 1, #starts do
    spare = spare - ((has("new_axes", position) or has("ellipsis", position)) and 0 or 1)
  end
  for position, step in ipairs(steps) do
    if has("ellipsis", position) then
      axis = axis + spare
    elseif has("new_axes", position) then
      x, axis = onnx("Unsqueeze", {}, x, { axis }), axis + 1
    elseif has("dropped", position) then
      local index = has("open_starts", position) and 0 or starts[position]
      x = onnx("Gather", { axis = axis }, x, values.known("int", {}, { index }))
    else
      local far = step > 0 and 0x7fffffff or -0x7fffffff
      local start, stop =
        has("open_starts", position) and -far or starts[position],
        has("open_stops", position) and far or stops[position]
      x, axis = onnx("Slice", {}, x, { start }, { stop }, { axis }, { step }), axis + 1
    end
  end
  return x
end, "open_starts:i4 open_stops:i4 ellipsis:i4 new_axes:i4 dropped:i4 offset:B")

movement("SPLIT", "integers value", function(call, axes, x)
  return onnx("Split", { axis = axes[1], output_count = #call.outputs }, x)
end)

movement("SPLIT_V", "value integers integers", function(call, x, given, axes)
  local sizes, rest = {}, x:size(axes[1])
  for _, size in ipairs(given) do
    rest = rest - math.max(size, 0)
  end
  for position, size in ipairs(given) do
    sizes[position] = size == -1 and rest or size
  end
  return onnx("Split", { axis = axes[1], output_count = #call.outputs }, x, sizes)
end)

movement("PACK", "value*", function(call, ...)
  local pieces = { ... }
  for position, piece in ipairs(pieces) do
    pieces[position] = onnx("Unsqueeze", {}, piece, { call.axis })
  end
  return values.concat(pieces, values.axis(call.axis, pieces[1]:dim()))
end, "count:i4 axis:i4")

movement("UNPACK", "value", function(call, x)
  check.that(x:size(call.axis) == #call.outputs, "the axis does not match its %d outputs", #call.outputs)
  return table.unpack(onnx("SplitToSequence", { axis = call.axis, keepdims = 0 }, x))
end, "count:i4 axis:i4")

---@param x Tensor
---@param sides integer[] before and after, for each axis in turn
---@param first integer the first such axis
---@param mode string
---@param fill number?
---@return Tensor
local function pad(x, sides, first, mode, fill)
  local pads, axes, count = {}, {}, #sides // 2
  for position = 1, count do
    pads[position], pads[count + position], axes[position] =
      sides[2 * position - 1], sides[2 * position], first + position - 1
  end
  return onnx("Pad", { mode = mode }, x, pads, fill and values.known("float", {}, { fill }), axes)
end

---@param call TfliteCall
---@return integer
local function zero_of(call)
  return call.outputs[1] and call.outputs[1].zero_points[1] or 0
end

movement("PAD PADV2", "tensor integers numbers?", function(call, x, sides, fill)
  return pad(x, sides, 0, "constant", fill and fill[1] or zero_of(call))
end)

movement("MIRROR_PAD", "tensor integers", function(call, x, sides)
  if call.mode == 0 then
    return pad(x, sides, 0, "reflect")
  end
  for axis = 0, x:dim() - 1 do
    local before, after = sides[2 * axis + 1], sides[2 * axis + 2]
    check.that(after and math.max(before, after) <= x:size(axis), "the padding does not fit %s", check.show(x))
    x = values.concat(
      { values.slice(x, axis, before - 1, before, -1), x, values.slice(x, axis, x:size(axis) - 1, after, -1) },
      axis
    )
  end
  return x
end, "mode:b")

-- Converters put these two around a convolution that has a dilation. A block's place goes before the batch.
movement("SPACE_TO_BATCH_ND", "tensor integers integers", function(call, x, blocks, sides)
  x = pad(x, sides, 1, "constant", zero_of(call))
  for axis = #blocks, 1, -1 do
    x = x:unflatten(axis, { -1, blocks[axis] }):movedim(axis + 1, 0):flatten(0, 1)
  end
  return x
end)

movement("BATCH_TO_SPACE_ND", "tensor integers integers", function(_, x, blocks, crops)
  check.that(#crops == 2 * #blocks, "needs two crops for each of %d axes", #blocks)
  for axis, block in ipairs(blocks) do
    x = x:unflatten(0, { block, -1 }):movedim(0, axis + 1):flatten(axis, axis + 1)
    x = core.slice(x, axis, crops[2 * axis - 1], x:size(axis) - crops[2 * axis - 1] - crops[2 * axis], 1)
  end
  return x
end)
