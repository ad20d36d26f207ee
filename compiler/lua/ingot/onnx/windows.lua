-- The attributes that convolution and pooling share.
local check = require "ingot.check"
local registry = require "ingot.onnx.registry"
local spatial = require "ingot.spatial"
local values = require "ingot.onnx.values"

local INTEGERS, supports = registry.INTEGERS, registry.supports

local IS_SAME = { NOTSET = false, VALID = false, SAME_UPPER = true, SAME_LOWER = true }

local windows = {}

---@param own table<string, any>
---@return table<string, any> attributes those, and the ones of every operator with a kernel
function windows.attributes(own)
  own.auto_pad = "NOTSET"
  own.kernel_shape, own.strides, own.dilations, own.pads = INTEGERS, INTEGERS, INTEGERS, INTEGERS
  return own
end

---@param node Attributes
---@param slide Slide
---@param total integer padding, of which the end gets any odd one only under SAME_UPPER
function windows.share_padding(node, slide, total)
  slide.before = node.auto_pad == "SAME_UPPER" and total // 2 or total - total // 2
  slide.after = total - slide.before
end

---@param node Attributes
---@param x Tensor
---@param kernel integer[]
---@return Slide[] slides
---@return boolean same whether auto_pad chose the padding
function windows.slides(node, x, kernel)
  local rank = x:dim() - 2
  check.that(rank > 0 and #kernel == rank, "a kernel %s does not fit %s", check.shape_text(kernel), check.show(x))
  supports(x:dtype() == "float" or node.storage_order and values.storage(x), "the type %s", x:dtype())
  local same = registry.choose(node, "auto_pad", IS_SAME)
  local slides = spatial.slides(rank, kernel, { stride = node.strides or 1, padding = 0, dilation = node.dilations })
  local pads = spatial.each(node.pads or 0, "pads", 2 * rank, 0)
  for index, slide in ipairs(slides) do
    slide.before, slide.after = pads[index], pads[index + rank]
    if same then
      windows.share_padding(node, slide, math.max(spatial.span(slide) - 1 - (x:size(index + 1) - 1) % slide.stride, 0))
    end
  end
  return slides, same
end

return windows
