-- Pooling.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local scope = require "ingot.scope"
local spatial = require "ingot.spatial"
local stream = require "ingot.stream"
local values = require "ingot.onnx.values"
local windows = require "ingot.onnx.windows"

local F, define = library.F, registry.define

---Reduces each window. With ceil_mode, a last window that starts before the end's padding gets more of it.
---@param node Attributes
---@param x Tensor
---@param fill number
---@param reduce fun(x: Tensor, axes: integer[]): Tensor
---@return Tensor
local function pool(node, x, fill, reduce)
  local slides, axes = windows.slides(node, x, node.kernel_shape or {}), {}
  for index, slide in ipairs(slides) do
    local extent, span = x:size(index + 1) + slide.before, spatial.span(slide)
    local last = -((span - extent - slide.after) // slide.stride) * slide.stride
    if node.ceil_mode ~= 0 then
      last = last < extent and last or last - slide.stride
      slide.after = last >= 0 and last + span - extent or slide.after
    end
    axes[index] = x:dim() + index - 1
  end
  local reduced = reduce(spatial.windows(x, slides, fill), axes)
  return reduced:reshape { table.unpack(reduced:sizes(), 1, x:dim()) }
end

---@param taps Tensor
---@param axes integer[]
---@return Tensor
local function sum(taps, axes)
  return core.reduce("sum", taps, axes)
end

---The place in the whole input of the first element of each window that has its maximum.
---@param node Attributes
---@param x Tensor
---@param fill number
---@return Tensor
local function places_of_maxima(node, x, fill)
  local places, order, extents = F.arange(x:numel()), { 0, 1 }, x:sizes()
  for axis = 2, x:dim() - 1 do
    order[axis + 1] = node.storage_order == 0 and axis or x:dim() + 1 - axis
    extents[axis + 1] = x:size(order[axis + 1])
  end
  local best
  pool(node, x, fill, function(taps, axes)
    best = core.argmax(taps, axes):flatten(x:dim())
    return best
  end)
  return pool(node, places:reshape(extents):permute(order):float(), 0, function(taps)
    return core.gather(taps:flatten(x:dim()), best, x:dim())
  end):int()
end

define("MaxPool", "tensor", windows.attributes { ceil_mode = 0, storage_order = 0 }, function(node, x)
  local storage = values.storage(x)
  local fill = storage and values.NARROW[storage][1] or -math.huge
  local y = pool(node, x, fill, storage and function(taps, axes)
    return core.reduce("max", taps, axes)
  end or core.max_first)
  if not registry.is_needed(node, 2) then
    return y
  end
  registry.supports(x:numel() <= 1 << 24, "giving indices for more than 2^24 elements")
  return y, places_of_maxima(node, x, fill)
end)

define("MaxUnpool", "tensor tensor integers?", windows.attributes {}, function(node, x, places, wanted)
  local shape = x:sizes()
  for index, slide in ipairs((windows.slides(node, x, node.kernel_shape or {}))) do
    shape[index + 2] = (shape[index + 2] - 1) * slide.stride + slide.size - slide.before - slide.after
  end
  -- Here the specification and ONNX Runtime give different answers.
  registry.supports(check.same_shape(wanted or shape, shape), "an output_shape other than the kernel's own")
  return F.zeros(values.count(shape)):scatter(0, places:flatten(), x:flatten()):reshape(shape)
end)

---One over the elements that each window along an axis averages.
---@param node Attributes
---@param slide Slide
---@param extent integer
---@param count integer of windows
---@return Tensor
local function shares(node, slide, extent, count)
  local margin = node.count_include_pad ~= 0 and 1 or 0
  if stream.probes("shares", extent) then -- a stream has no table for its windows, so it counts
    local ones = core.pad(F.ones(extent), 0, slide.before, slide.after + slide.stride, 1, margin)
    return 1 / core.window(ones, 0, slide.size, slide.stride, slide.dilation):sum(1):narrow(0, 0, count)
  end
  local first, last = -margin * slide.before, extent - 1 + margin * slide.after
  return values.tensor(values.generate("float", { registry.listed(count) }, function(window)
    local start = window * slide.stride - slide.before
    local lowest = math.max(-((start - first) // slide.dilation), 0)
    return 1 / math.max(math.min((last - start) // slide.dilation, slide.size - 1) - lowest + 1, 1)
  end))
end

define("AveragePool", "tensor", windows.attributes { ceil_mode = 0, count_include_pad = 0 }, function(node, x)
  -- Here the specification's cases and ONNX Runtime give different answers.
  local is_disputed = node.ceil_mode ~= 0 and node.count_include_pad ~= 0 and not node.pads
  registry.supports(
    not (is_disputed and math.max(1, table.unpack(node.dilations or {})) > 1),
    "counting what a dilated window has past the end"
  )
  local y = pool(node, x, 0, sum)
  for index, slide in ipairs((windows.slides(node, x, node.kernel_shape))) do
    local is_even = slide.before + slide.after == 0 and (node.ceil_mode == 0 or scope.stream)
    y = y
      * (
        is_even and 1 / slide.size
        or spatial.along(shares(node, slide, x:size(index + 1), y:size(index + 1)), y, index + 1)
      )
  end
  return y
end)

define("LpPool", "tensor", windows.attributes { ceil_mode = 0, p = 2 }, function(node, x)
  return pool(node, x, 0, function(taps, axes)
    return taps:norm(node.p, axes, { keepdim = true })
  end)
end)

define("GlobalLpPool", "tensor", { p = 2 }, function(node, x)
  local shape = { x:size(0), x:size(1), table.unpack({ 1, 1, 1, 1 }, 1, x:dim() - 2) }
  return x:flatten(2):norm(node.p, 2):reshape(shape)
end)

for name, method in pairs { GlobalAveragePool = "mean", GlobalMaxPool = "amax" } do
  define(name, "tensor", {}, function(_, x)
    local axes = {}
    for axis = 2, x:dim() - 1 do
      table.insert(axes, axis)
    end
    check.that(#axes > 0, "needs [batch, channels, ...], but got %s", check.shape_text(x:sizes()))
    return x[method](x, axes, { keepdim = true })
  end)
end
