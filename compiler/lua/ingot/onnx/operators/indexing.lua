-- Slices, gathers and scatters.
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local spatial = require "ingot.spatial"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, registry.define, registry.supports
local INTEGERS = registry.INTEGERS

local MOST_LISTED_ROWS = 1 << 18

---A bound of a slice: from the end if it is negative, and then clamped.
---@param index integer
---@param extent integer
---@param least integer
---@param most integer
---@return integer
local function bound(index, extent, least, most)
  return math.max(least, math.min(index < 0 and index + extent or index, most))
end

local SLICE = { starts = INTEGERS, ends = INTEGERS, axes = INTEGERS }

define("Slice", "value integers? integers? integers? integers?", SLICE, function(node, x, starts, ends, axes, steps)
  starts, ends, axes = starts or node.starts, ends or node.ends, axes or node.axes
  local fits = starts and ends and #ends == #starts and #(axes or starts) == #starts and #(steps or starts) == #starts
  check.that(fits, "needs as many ends, axes and steps as starts")
  for position = 1, #starts do
    local axis, step = values.axis(axes and axes[position] or position - 1, x:dim()), steps and steps[position] or 1
    check.that(step ~= 0, "a step cannot be 0")
    local extent, back = x:size(axis), step < 0 and 1 or 0
    local start = bound(starts[position], extent, 0, extent - back)
    local stop = bound(ends[position], extent, -back, extent - back)
    x = values.slice(x, axis, start, math.max(math.min(-((start - stop) // step), extent), 0), step)
  end
  return x
end)

---Indices that may count from the end, as ones that do not. Those that are known are checked now.
---@param indices Value
---@param extent integer
---@return Value
local function from_start(indices, extent)
  check.that(indices:dtype() == "int", "indices must be integers, not %ss", indices:dtype())
  return values.map("int", function(index)
    return guard.indices(F.where(index:lt(0), index + extent, index))
  end, function(index)
    check.that(index >= -extent and index < extent, "index %d is out of range for an axis of %d", index, extent)
    return index % extent
  end, indices)
end

---@param x Value
---@param axis integer
---@param indices Value within the axis
---@return Value
local function gather(x, axis, indices)
  local from, shape = x:sizes(), indices:sizes()
  shape = table.move(shape, 1, #shape, axis + 1, { table.unpack(from, 1, axis) })
  table.move(from, axis + 2, #from, #shape + 1, shape)
  if values.is_known(indices) then
    return values.take(x, axis, (indices --[[@as Known]]).items):reshape(shape)
  end
  return values.tensor(x):index_select(axis, values.tensor(indices):reshape(-1)):reshape(shape)
end

define("Gather", "value value", { axis = 0 }, function(node, x, indices)
  local axis = values.axis(node.axis, x:dim())
  indices = from_start(indices, x:size(axis))
  local rows = gather(x, axis, indices)
  if node.padding_idx and not values.is_known(rows) then
    local found = values.tensor(rows)
    return F.where(values.tensor(indices):eq(node.padding_idx):unsqueeze(-1), found:detach(), found)
  end
  return rows
end)

define("GatherElements", "tensor value", { axis = 0 }, function(node, x, indices)
  return x:gather(node.axis, values.tensor(from_start(indices, x:size(node.axis))))
end)

---Merges the axes that the last axis of `indices` addresses, with any that both have in front.
---@param x Tensor
---@param indices Tensor
---@param shared integer
---@return Tensor x
---@return Tensor indices along its first axis
local function flattened(x, indices, shared)
  local depth, flat = shared + indices:size(-1), F.zeros({}, { dtype = "int" })
  supports(values.count(x:sizes(), 1, math.min(depth, x:dim())) <= 0x7fffffff, "an index beyond 32 bits")
  for axis = 0, depth - 1 do
    local extent = x:size(axis)
    local index = axis < shared and spatial.along(F.arange(extent), indices:select(-1, 0), axis)
      or core.checked(values.tensor(from_start(indices:select(-1, axis - shared), extent)), extent)
    flat = flat * extent + index
  end
  return x:flatten(0, depth - 1), flat
end

define("GatherND", "tensor tensor", { batch_dims = 0 }, function(node, x, indices)
  local rows, flat = flattened(x, indices, check.integer(node.batch_dims, "batch_dims", 0, indices:dim() - 1))
  return gather(rows, 0, flat)
end)

local REDUCTIONS = { none = false, add = "sum", mul = "prod", max = "amax", min = "amin", mean = "mean" }

---@param node Attributes
---@param x Tensor
---@param indices Value
---@param updates Value
---@return Tensor
local function scatter_elements(node, x, indices, updates)
  if indices:numel() == 0 then
    return x
  end
  local reduce, places =
    registry.choose(node, "reduction", REDUCTIONS), values.tensor(from_start(indices, x:size(node.axis)))
  if reduce then
    return x:scatter_reduce(node.axis, places, values.tensor(updates), reduce)
  end
  return x:scatter(node.axis, places, values.tensor(updates))
end

define("ScatterElements", "tensor value value", { axis = 0, reduction = "none" }, scatter_elements)
define("Scatter", "tensor value value", { axis = 0, reduction = "none" }, scatter_elements)

define("TensorScatter", "tensor tensor tensor?", { axis = -2, mode = "linear" }, function(node, cache, update, starts)
  local axis, is_circular =
    values.axis(node.axis, cache:dim()), registry.choose(node, "mode", { linear = false, circular = true })
  local places = spatial.along(F.arange(update:size(axis)), update, axis)
    + (starts and spatial.along(starts, update, 0) or 0)
  return cache:scatter(axis, (is_circular and places % cache:size(axis) or places):expand_as(update), update)
end)

define("ReverseSequence", "tensor tensor", { batch_axis = 1, time_axis = 0 }, function(node, x, lengths)
  local axis = values.axis(node.time_axis, x:dim())
  local steps = spatial.along(F.arange(x:size(axis)), x, axis)
  lengths =
    spatial.along(core.checked(guard.indices(lengths), x:size(axis) + 1), x, values.axis(node.batch_axis, x:dim()))
  local places = F.where(steps:lt(lengths), lengths - 1 - steps, steps)
  return core.gather(x, places, axis)
end)

---The position, from 1, of the last of the indices that names each row, or 0. A scatter can only add, so that is found
---a bit at a time: of the indices that name a row, those without the bit drop out if any has it.
---@param flat Tensor [count, 1]
---@param rows integer
---@return Tensor [rows, 1]
local function last_writers(flat, rows)
  local count, none = flat:size(0), F.zeros({ rows, 1 }, { dtype = "int" })
  local positions, running = F.arange(count):reshape(count, 1), F.ones({ count, 1 }, { dtype = "bool" })
  for bit = math.ceil(math.log(count, 2)) - 1, 0, -1 do
    local has_bit = (positions // (1 << bit) % 2):eq(1)
    local rivals = core.gather(core.scatter(none, flat, (running & has_bit):int(), 0), flat, 0)
    running = running & (has_bit | rivals:eq(0))
  end
  return core.scatter(none, flat, (positions + 1) * running:int(), 0)
end

---The same as a scatter, where its places are known.
---@param rows Tensor
---@param places integer[]
---@param updates Tensor
---@return Value
local function replace_rows(rows, places, updates)
  local count, is_run, sources = rows:size(0), true, {}
  for index, place in ipairs(places) do
    is_run = is_run and place == places[1] + index - 1
  end
  if is_run then
    local after = places[#places] + 1
    return values.concat(
      { values.slice(rows, 0, 0, places[1], 1), updates, values.slice(rows, 0, after, count - after, 1) },
      0
    )
  end
  for index = 1, count do
    sources[index] = index - 1
  end
  for index, place in ipairs(places) do
    sources[place + 1] = count + index - 1
  end
  return values.take(F.cat { rows, updates }, 0, sources)
end

define("ScatterND", "tensor value value", { reduction = "none" }, function(node, x, indices, updates)
  if indices:numel() == 0 then
    return x
  end
  local reduce = registry.choose(node, "reduction", REDUCTIONS)
  local rows, flat = flattened(x:dtype() == "bool" and x:int() or x, values.tensor(indices), 0)
  rows, flat = rows:reshape(rows:size(0), -1), flat:reshape(-1, 1)
  updates = values.tensor(updates):to(rows:dtype()):reshape(flat:size(0), rows:size(1))
  local places = not reduce and rows:size(0) <= MOST_LISTED_ROWS and values.worked_out(flat)
  if values.is_known(places) then
    rows = values.tensor(replace_rows(rows, (places --[[@as Known]]).items, updates))
  elseif reduce == "sum" then
    rows = core.scatter(rows, flat, updates, 0)
  elseif reduce then
    rows = rows:scatter_reduce(0, flat:expand_as(updates), updates, reduce)
  else
    local writers = last_writers(flat, rows:size(0))
    rows = F.where(writers:gt(0), updates:index_select(0, (writers - 1):clamp(0):reshape(-1)), rows)
  end
  return rows:reshape(x:sizes()):to(x:dtype())
end)

define("OneHot", "tensor numbers tensor", { axis = -1 }, function(node, indices, depth, levels)
  check.that(#depth == 1, "the depth must have one element")
  local classes = check.size(values.convert(depth[1], "int"), "the depth")
  indices = indices:int()
  indices = node.opset < 11 and indices or F.where(indices:lt(0), indices + classes, indices)
  local hot = indices:unsqueeze(-1):eq(F.arange(classes))
  return F.where(hot, levels:select(0, 1), levels:select(0, 0)):movedim(-1, node.axis)
end)
