-- What convolution, pooling and upsampling share: an option for each spatial axis, and sliding windows.
local check = require "ingot.check"
local core = require "ingot.core"
local operand = require "ingot.operand"
local stream = require "ingot.stream"

---How a kernel slides along one axis.
---@class Slide
---@field size integer
---@field stride integer
---@field dilation integer
---@field before integer padding
---@field after integer

local spatial = {}

---One whole number for each of `rank` axes, from a list or from one number for all.
---@param value integer|integer[]
---@param name string
---@param rank integer
---@param least integer
---@return integer[]
function spatial.each(value, name, rank, least)
  local is_list, result = check.is_plain(value), {}
  check.that(not is_list or #check.list(value, name) == rank, "%s must be one number or a list of %d", name, rank)
  for index = 1, rank do
    result[index] = check.integer(is_list and value[index] or value, name, least, 0x7fffffff)
  end
  return result
end

---@param rank integer
---@param kernel_size integer|integer[]
---@param options { stride: integer|integer[], padding: integer|integer[]|string, dilation?: integer|integer[] }
---@return Slide[]
function spatial.slides(rank, kernel_size, options)
  local names = { "valid", "same", rank == 1 and "causal" or nil }
  local named = type(options.padding) == "string" and check.choice(options.padding, "padding", names)
  local sizes = spatial.each(kernel_size, "kernel_size", rank, 1)
  local strides = spatial.each(options.stride, "stride", rank, 1)
  local dilations = spatial.each(options.dilation or 1, "dilation", rank, 1)
  local paddings = spatial.each(named and 0 or options.padding --[[@as integer]], "padding", rank, 0)
  local slides = {}
  for index, size in ipairs(sizes) do
    check.that(named ~= "same" or strides[index] == 1, 'padding = "same" needs a stride of 1')
    local total = named and named ~= "valid" and dilations[index] * (size - 1) or 2 * paddings[index]
    local before = named == "causal" and total or total // 2
    slides[index] = {
      size = size,
      stride = strides[index],
      dilation = dilations[index],
      before = before,
      after = total - before,
    }
  end
  return slides
end

---How many elements a kernel reaches across.
---@param slide Slide
---@return integer
function spatial.span(slide)
  return slide.dilation * (slide.size - 1) + 1
end

---Checks for floats with channels, then `rank` spatial axes, and perhaps a batch axis in front.
---@param x Tensor
---@param rank integer
---@return Tensor x
---@return integer channel_axis
function spatial.input(x, rank)
  x = operand.tensor(x)
  if x:dim() ~= rank + 1 and x:dim() ~= rank + 2 then
    local axes = ({ "length", "height, width", "depth, height, width" })[rank]
    check.fail("needs [batch, channels, %s], but got %s", axes, check.shape_text(x:sizes()))
  end
  check.that(x:dtype() == "float", "takes floats, not %ss: convert with x:float()", x:dtype())
  return x, x:dim() - rank - 1
end

---Pads the last axes with `fill` and slides along each, which adds an axis for each kernel axis at the end.
---@param x Tensor
---@param slides Slide[]
---@param fill number
---@return Tensor
function spatial.windows(x, slides, fill)
  local first = x:dim() - #slides - 1
  for index, slide in ipairs(slides) do
    local padded, span = x:size(first + index) + slide.before + slide.after, spatial.span(slide)
    check.that(span <= padded, "the kernel spans %d elements, but the padded input has only %d", span, padded)
    x = stream.pad(x, first + index, slide.before, slide.after, fill)
  end
  for index, slide in ipairs(slides) do
    x = core.window(x, first + index, slide.size, slide.stride, slide.dilation)
  end
  return x
end

---A vector shaped to broadcast along one axis of `x`.
---@param vector Tensor
---@param x Tensor
---@param axis integer
---@return Tensor
function spatial.along(vector, x, axis)
  local shape = { vector:numel() }
  for _ = axis + 2, x:dim() do
    table.insert(shape, 1)
  end
  return core.reshape(vector, shape)
end

---Adds each window to its place in a sum, which is cropped by the padding.
---@param windows Tensor with an axis for each slide, and then one for each kernel axis
---@param slides Slide[]
---@param extents integer[] of the result
---@return Tensor
function spatial.fold(windows, slides, extents)
  local first = windows:dim() - 2 * #slides - 1
  for index = #slides, 1, -1 do
    local slide = slides[index]
    local extent = (windows:size(first + index) - 1) * slide.stride + spatial.span(slide)
    windows = core.fold(windows, first + index, extent, slide.stride, slide.dilation)
  end
  for index, slide in ipairs(slides) do
    local after = extents[index] + slide.before - windows:size(first + index)
    windows = core.pad(windows, first + index, -slide.before, after, 1, 0)
  end
  return windows
end

---The same for windows that are the columns of a matrix.
---@param x Tensor [batch, channels * kernel, windows]
---@param slides Slide[]
---@param extents integer[]
---@return Tensor
function spatial.fold_columns(x, slides, extents)
  local kernel, places, order, size, count = {}, {}, { 0, 1 }, 1, 1
  for index, slide in ipairs(slides) do
    kernel[index] = slide.size
    places[index] = (extents[index] + slide.before + slide.after - spatial.span(slide)) // slide.stride + 1
    order[index + 2], order[index + 2 + #slides] = index + 1 + #slides, index + 1
    size, count = size * slide.size, count * math.max(places[index], 0)
  end
  if x:dim() ~= 3 or x:size(1) % size ~= 0 or x:size(2) ~= count then
    check.fail("needs [batch, channels * %d, %d], but got %s", size, count, check.shape_text(x:sizes()))
  end
  local shape = { x:size(0), x:size(1) // size, table.unpack(table.move(places, 1, #places, #kernel + 1, kernel)) }
  return spatial.fold(core.permute(core.reshape(x, shape), order), slides, extents)
end

return spatial
