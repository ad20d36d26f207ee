-- Convolution, pooling and resizing.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local spatial = require "ingot.spatial"
local stream = require "ingot.stream"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, registry.define, registry.supports
local INTEGERS = registry.INTEGERS

local IS_SAME = { NOTSET = false, VALID = false, SAME_UPPER = true, SAME_LOWER = true }

---@param own table<string, any>
---@return table<string, any> attributes those, and the ones of every operator with a kernel
local function sliding(own)
  own.auto_pad = "NOTSET"
  own.kernel_shape, own.strides, own.dilations, own.pads = INTEGERS, INTEGERS, INTEGERS, INTEGERS
  return own
end

---@param node Attributes
---@param slide Slide
---@param total integer padding, of which the end gets any odd one only under SAME_UPPER
local function share_padding(node, slide, total)
  slide.before = node.auto_pad == "SAME_UPPER" and total // 2 or total - total // 2
  slide.after = total - slide.before
end

---@param node Attributes
---@param x Tensor
---@param kernel integer[]
---@return Slide[] slides
---@return boolean same whether auto_pad chose the padding
local function read_slides(node, x, kernel)
  local rank = x:dim() - 2
  check.that(rank > 0 and #kernel == rank, "a kernel %s does not fit %s", check.shape_text(kernel), check.show(x))
  supports(x:dtype() == "float" or node.storage_order and values.storage(x), "the type %s", x:dtype())
  local same = registry.choose(node, "auto_pad", IS_SAME)
  local slides = spatial.slides(rank, kernel, { stride = node.strides or 1, padding = 0, dilation = node.dilations })
  local pads = spatial.each(node.pads or 0, "pads", 2 * rank, 0)
  for index, slide in ipairs(slides) do
    slide.before, slide.after = pads[index], pads[index + rank]
    if same then
      share_padding(node, slide, math.max(spatial.span(slide) - 1 - (x:size(index + 1) - 1) % slide.stride, 0))
    end
  end
  return slides, same
end

---@param node Attributes
---@param x Tensor
---@param weight Tensor
---@return Slide[] slides
---@return boolean same
local function convolution_slides(node, x, weight)
  local kernel = { table.unpack(weight:sizes(), 3) }
  supports(#kernel <= 2, "a kernel of %d axes", #kernel)
  check.that(check.same_shape(node.kernel_shape or kernel, kernel), "kernel_shape is not that of the weight")
  return read_slides(node, x, kernel)
end

define("Conv", "tensor weight weight?", sliding { group = 1 }, function(node, x, weight, bias)
  local slides = convolution_slides(node, x, weight)
  for index, slide in ipairs(slides) do
    x = stream.pad(x, index + 1, slide.before, slide.after, 0)
  end
  local options = { bias = bias, stride = node.strides, dilation = node.dilations, groups = node.group }
  return (#slides == 1 and F.conv1d or F.conv2d)(x, weight, options)
end)

local TRANSPOSED = sliding { group = 1, output_padding = INTEGERS, output_shape = INTEGERS }

define("ConvTranspose", "tensor weight weight?", TRANSPOSED, function(node, x, weight, bias)
  local slides, same = convolution_slides(node, x, weight)
  supports(node.opset >= 11 or not same, "auto_pad before opset 11")
  local extra = spatial.each(node.output_padding or 0, "output_padding", #slides, 0)
  local wanted = node.output_shape and spatial.each(node.output_shape, "output_shape", #slides, 1)
  local options = { stride = node.strides, dilation = node.dilations, groups = node.group }
  local y = (#slides == 1 and F.conv_transpose1d or F.conv_transpose2d)(x, weight, options)
  for index, slide in ipairs(slides) do
    if wanted or same then
      local total = y:size(index + 1) + extra[index] - (wanted and wanted[index] or x:size(index + 1) * slide.stride)
      supports(total >= 0 or not same, "auto_pad with a stride beyond the kernel")
      share_padding(node, slide, math.max(total, 0))
      slide.after = total - slide.before
    end
    y = core.pad(y, index + 1, -slide.before, extra[index] - slide.after, 1, 0)
  end
  return bias and y + spatial.along(bias, y, 1) or y
end)

---Reduces each window. With ceil_mode, a last window that starts before the end's padding gets more of it.
---@param node Attributes
---@param x Tensor
---@param fill number
---@param reduce fun(windows: Tensor, axes: integer[]): Tensor
---@return Tensor
local function pool(node, x, fill, reduce)
  local slides, axes = read_slides(node, x, node.kernel_shape or {}), {}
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

define("MaxPool", "tensor", sliding { ceil_mode = 0, storage_order = 0 }, function(node, x)
  local storage = values.storage(x)
  return pool(node, x, storage and values.NARROW[storage][1] or -math.huge, storage and function(windows, axes)
    return core.reduce("max", windows, axes)
  end or core.max_first)
end)

define("AveragePool", "tensor", sliding { ceil_mode = 0, count_include_pad = 0 }, function(node, x)
  local y = pool(node, x, 0, function(windows, axes)
    return core.reduce("sum", windows, axes)
  end)
  for index, slide in ipairs((read_slides(node, x, node.kernel_shape))) do
    local margin = node.count_include_pad ~= 0 and 1 or 0
    local first, last = -margin * slide.before, x:size(index + 1) - 1 + margin * slide.after
    local shares = values.generate("float", { registry.listed(y:size(index + 1)) }, function(window)
      local start = window * slide.stride - slide.before
      local lowest = math.max(-((start - first) // slide.dilation), 0)
      return 1 / math.max(math.min((last - start) // slide.dilation, slide.size - 1) - lowest + 1, 1)
    end)
    y = y * spatial.along(values.tensor(shares), y, index + 1)
  end
  return y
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

-- Where in the input an index of the output falls.
-- stylua: ignore
local COORDINATES = {
  asymmetric = function(index, scale) return index / scale end,
  half_pixel = function(index, scale) return (index + 0.5) / scale - 0.5 end,
  pytorch_half_pixel = function(index, scale, _, count) return count > 1 and (index + 0.5) / scale - 0.5 or 0 end,
  tf_half_pixel_for_nn = function(index, scale) return (index + 0.5) / scale end,
  align_corners = function(index, _, extent, count) return index * (extent - 1) / math.max(count - 1, 1) end,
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
---@param scale number
---@return Tensor
local function resize_axis(node, x, axis, count, scale)
  local locate = registry.choose(node, "coordinate_transformation_mode", COORDINATES)
  local is_linear = registry.choose(node, "mode", { nearest = false, linear = true })
  local round = is_linear and math.floor or registry.choose(node, "nearest_mode", ROUNDINGS)
  local extent, below, weights = x:size(axis), {}, {}
  -- Here the specification and ONNX Runtime give different answers.
  local is_whole = math.abs(extent * scale - count) < 1e-4
  supports(is_whole or locate ~= COORDINATES.align_corners, "align_corners with a scale that gives no whole extent")
  if count == extent and scale == 1 then
    return x
  end
  local repeats = not is_linear and count % extent == 0
  for index = 1, registry.listed(count) do
    local source = values.convert(math.max(0, math.min(locate(index - 1, scale, extent, count), extent - 1)), "float")
    below[index] = round(source)
    weights[index] = source - below[index]
    repeats = repeats and below[index] == (index - 1) // (count // extent)
  end
  if repeats then
    return x:repeat_interleave(count // extent, axis)
  end
  return is_linear and spatial.interpolate(x, axis, below, weights) or values.tensor(values.take(x, axis, below))
end

---@param node Attributes
---@param x Tensor
---@param scales? number[]
---@param sizes? integer[]
---@return Tensor
local function resize(node, x, scales, sizes)
  sizes = sizes and #sizes > 0 and sizes or nil
  local given, count = sizes or scales or {}, node.axes and #node.axes or x:dim()
  check.that(#given == count, "needs a scale or a size for each of %d axes", count)
  supports(node.mode == "nearest" or x:dtype() == "float", "the type %s", x:dtype())
  local y = x
  for position, number in ipairs(given) do
    local axis = values.axis(node.axes and node.axes[position] or position - 1, x:dim())
    local size = check.size(sizes and number or math.floor(values.convert(x:size(axis) * number, "float")), "a size")
    y = resize_axis(node, y, axis, size, sizes and size / x:size(axis) or number)
  end
  -- As in ONNX Runtime and PyTorch, scales that change no extent change nothing.
  return check.same_shape(y:sizes(), x:sizes()) and x or y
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
  -- These matter only to modes that are refused.
  cubic_coeff_a = -0.75,
  exclude_outside = 0,
  extrapolation_value = 0.0,
}

define("Resize", "tensor numbers? numbers? integers?", RESIZE, function(node, x, region, scales, sizes)
  registry.choose(node, "antialias", { [0] = true })
  registry.choose(node, "keep_aspect_ratio_policy", { stretch = true })
  return node.opset < 11 and upsample(node, x, region) or resize(node, x, scales, sizes)
end)
