-- Convolution, its transpose, and what else adds windows up.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local spatial = require "ingot.spatial"
local stream = require "ingot.stream"
local values = require "ingot.onnx.values"
local windows = require "ingot.onnx.windows"

local F, define, supports = library.F, registry.define, registry.supports
local INTEGERS = registry.INTEGERS

---@param node Attributes
---@param x Tensor
---@param weight Tensor
---@return Slide[] slides
---@return boolean same
local function convolution_slides(node, x, weight)
  local kernel = { table.unpack(weight:sizes(), 3) }
  supports(#kernel <= 3, "a kernel of %d axes", #kernel)
  check.that(check.same_shape(node.kernel_shape or kernel, kernel), "kernel_shape is not that of the weight")
  return windows.slides(node, x, kernel)
end

define("Conv", "tensor weight weight?", windows.attributes { group = 1 }, function(node, x, weight, bias)
  local slides = convolution_slides(node, x, weight)
  for index, slide in ipairs(slides) do
    x = stream.pad(x, index + 1, slide.before, slide.after, 0)
  end
  local options = { bias = bias, stride = node.strides, dilation = node.dilations, groups = node.group }
  return F["conv" .. #slides .. "d"](x, weight, options)
end)

local TRANSPOSED = windows.attributes { group = 1, output_padding = INTEGERS, output_shape = INTEGERS }

define("ConvTranspose", "tensor weight weight?", TRANSPOSED, function(node, x, weight, bias)
  local slides, same = convolution_slides(node, x, weight)
  supports(node.opset >= 11 or not same, "auto_pad before opset 11")
  local extra = spatial.each(node.output_padding or 0, "output_padding", #slides, 0)
  local wanted = node.output_shape and spatial.each(node.output_shape, "output_shape", #slides, 1)
  local options = { stride = node.strides, dilation = node.dilations, groups = node.group }
  local y = F["conv_transpose" .. #slides .. "d"](x, weight, options)
  for index, slide in ipairs(slides) do
    if wanted or same then
      local total = y:size(index + 1) + extra[index] - (wanted and wanted[index] or x:size(index + 1) * slide.stride)
      supports(total >= 0 or not same, "auto_pad with a stride beyond the kernel")
      windows.share_padding(node, slide, math.max(total, 0))
      slide.after = total - slide.before
    end
    y = core.pad(y, index + 1, -slide.before, extra[index] - slide.after, 1, 0)
  end
  return bias and y + spatial.along(bias, y, 1) or y
end)

define("Col2Im", "tensor integers integers", windows.attributes {}, function(node, x, extents, kernel)
  local slides =
    spatial.slides(#extents, kernel, { stride = node.strides or 1, padding = 0, dilation = node.dilations })
  local pads = spatial.each(node.pads or 0, "pads", 2 * #extents, 0)
  for index, slide in ipairs(slides) do
    slide.before, slide.after = pads[index], pads[index + #extents]
  end
  return spatial.fold_columns(x, slides, spatial.each(extents, "image_shape", #extents, 1))
end)

local STATEFUL = { activation = "none", dilation = 1 }

define("CausalConvWithState", "tensor weight weight? value?", STATEFUL, function(node, x, weight, bias, past)
  local is_gated = registry.choose(node, "activation", { none = false, silu = true, swish = true })
  local kept = (weight:size(-1) - 1) * check.size(node.dilation, "dilation")
  local whole = values.tensor(past and values.concat({ past, x }, 2) or F.pad(x, { kept, 0 }))
  local y = F.conv1d(whole, weight, { bias = bias, dilation = node.dilation, groups = x:size(1) })
  return is_gated and F.silu(y) or y, values.slice(whole, 2, x:size(2), kept, 1)
end)
