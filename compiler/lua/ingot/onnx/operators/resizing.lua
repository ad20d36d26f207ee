-- Resizing.
local check = require "ingot.check"
local registry = require "ingot.onnx.registry"
local resampling = require "ingot.resampling"
local scope = require "ingot.scope"
local spatial = require "ingot.spatial"
local values = require "ingot.onnx.values"

local define, supports = registry.define, registry.supports
local INTEGERS = registry.INTEGERS

---One axis of a Resize.
---@class Stretch
---@field extent integer
---@field count integer of the result
---@field scale number
---@field first number this and the next: the region, from 0 to 1
---@field last number

-- Where in the input an index of the output falls.
---@type table<string, fun(index: integer, axis: Stretch): number>
-- stylua: ignore
local COORDINATES = {
  asymmetric = function(index, axis) return index / axis.scale end,
  half_pixel = function(index, axis) return (index + 0.5) / axis.scale - 0.5 end,
  pytorch_half_pixel = function(index, axis) return axis.count > 1 and (index + 0.5) / axis.scale - 0.5 or 0 end,
  half_pixel_symmetric = function(index, axis)
    return (index + 0.5 - axis.count / 2) / axis.scale + (axis.extent - 1) / 2
  end,
  tf_half_pixel_for_nn = function(index, axis) return (index + 0.5) / axis.scale end,
  align_corners = function(index, axis) return index * (axis.extent - 1) / math.max(axis.count - 1, 1) end,
  tf_crop_and_resize = function(index, axis)
    local share = axis.count > 1 and index / (axis.count - 1) or 0.5
    return (axis.first + share * (axis.last - axis.first)) * (axis.extent - 1)
  end,
}

-- stylua: ignore
local ROUNDINGS = {
  floor = math.floor,
  ceil = math.ceil,
  round_prefer_floor = function(x) return math.ceil(x - 0.5) end,
  round_prefer_ceil = function(x) return math.floor(x + 0.5) end,
}

---@param node Attributes
---@param x Tensor
---@param axis integer
---@param count integer
---@param source fun(index: integer): number
---@return Tensor
local function nearest(node, x, axis, count, source)
  local round, extent, indices = registry.choose(node, "nearest_mode", ROUNDINGS), x:size(axis), {}
  local repeats = count % extent == 0
  for index = 1, count do
    indices[index] = round(math.max(0, math.min(source(index - 1), extent - 1)))
    repeats = repeats and indices[index] == (index - 1) // (count // extent)
  end
  return repeats and x:repeat_interleave(count // extent, axis) or values.tensor(values.take(x, axis, indices))
end

---@param node Attributes
---@param x Tensor
---@param axis integer
---@param stretch Stretch
---@return Tensor
local function resize_axis(node, x, axis, stretch)
  local locate = registry.choose(node, "coordinate_transformation_mode", COORDINATES)
  local filters = { nearest = false, linear = resampling.LINEAR, cubic = resampling.cubic(node.cubic_coeff_a or 0) }
  local filter, extent, count = registry.choose(node, "mode", filters), stretch.extent, registry.listed(stretch.count)
  -- Here the specification and ONNX Runtime give different answers.
  local is_whole, crops = math.abs(extent * stretch.scale - count) < 1e-4, locate == COORDINATES.tf_crop_and_resize
  supports(is_whole or locate ~= COORDINATES.align_corners, "align_corners with a scale that gives no whole extent")
  local function source(index)
    return values.convert(locate(index, stretch), "float")
  end
  if count == extent and stretch.scale == 1 and not (crops and stretch.last - stretch.first ~= 1) then
    return x
  elseif
    scope.stream
    and filter == resampling.LINEAR
    and count % extent == 0
    and is_whole
    and node.coordinate_transformation_mode:find "half_pixel$"
  then
    return resampling.between_neighbours(x, axis, count // extent)
  end
  local how = { filter = filter, source = source, stays_inside = (node.exclude_outside or 0) ~= 0 }
  how.stretch = (node.antialias or 0) ~= 0 and 1 / stretch.scale or 1
  local y = filter and resampling.along(x, axis, count, how) or nearest(node, x, axis, count, source)
  if not crops then
    return y
  end
  local is_outside = values.generate("bool", { count }, function(index)
    return source(index) < 0 or source(index) > extent - 1
  end)
  return y:masked_fill(spatial.along(values.tensor(is_outside), y, axis), node.extrapolation_value)
end

---@param node Attributes
---@param x Tensor
---@param scales? number[]
---@param sizes? integer[]
---@param region? number[]
---@return Tensor
local function resize(node, x, scales, sizes, region)
  sizes = sizes and #sizes > 0 and sizes or nil
  local given, count, axes = sizes or scales or {}, node.axes and #node.axes or x:dim(), {}
  check.that(#given == count, "needs a scale or a size for each of %d axes", count)
  supports(node.mode == "nearest" or x:dtype() == "float", "the type %s", x:dtype())
  local policies = { stretch = false, not_larger = math.min, not_smaller = math.max }
  local choose, common = sizes and registry.choose(node, "keep_aspect_ratio_policy", policies), nil
  for position, number in ipairs(given) do
    axes[position] = values.axis(node.axes and node.axes[position] or position - 1, x:dim())
    local scale = number / x:size(axes[position])
    common = choose and choose(common or scale, scale)
  end
  local y, is_cropped = x, node.coordinate_transformation_mode == "tf_crop_and_resize"
  region = is_cropped and region or {}
  check.that(not is_cropped or #region == 2 * count, "needs a start and an end for each of %d axes", count)
  for position, axis in ipairs(axes) do
    local extent, number = x:size(axis), given[position]
    local size = common and extent * common + 0.5 or sizes and number or values.convert(extent * number, "float")
    local stretch = { extent = extent, count = check.size(math.floor(size), "a size") }
    stretch.scale = common or sizes and number / extent or number
    stretch.first, stretch.last = region[position] or 0, region[position + count] or 1
    y = resize_axis(node, y, axis, stretch)
  end
  -- As in ONNX Runtime and PyTorch, scales that change no extent change nothing.
  return not is_cropped and check.same_shape(y:sizes(), x:sizes()) and x or y
end

---@param node Attributes
---@param x Tensor
---@param scales? number[]
---@return Tensor
local function upsample(node, x, scales)
  for _, scale in ipairs(scales or {}) do
    supports(scale >= 1 or node.mode ~= "nearest", "shrinking to the nearest element before opset 11")
  end
  return resize({ mode = node.mode, coordinate_transformation_mode = "asymmetric", nearest_mode = "floor" }, x, scales)
end

define("Upsample", "tensor numbers?", { mode = "nearest", scales = registry.NUMBERS }, function(node, x, scales)
  return upsample(node, x, scales or node.scales)
end)

local RESIZE = {
  mode = "nearest",
  coordinate_transformation_mode = "half_pixel",
  nearest_mode = "round_prefer_floor",
  axes = INTEGERS,
  antialias = 0,
  keep_aspect_ratio_policy = "stretch",
  cubic_coeff_a = -0.75,
  exclude_outside = 0,
  extrapolation_value = 0.0,
}

define("Resize", "tensor numbers? numbers? integers?", RESIZE, function(node, x, region, scales, sizes)
  return node.opset < 11 and upsample(node, x, region) or resize(node, x, scales, sizes, region)
end)
