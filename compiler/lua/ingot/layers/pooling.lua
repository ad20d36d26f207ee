-- Max, average, power and adaptive average pooling, over one to three spatial axes.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local module = require "ingot.module"
local spatial = require "ingot.spatial"
local stream = require "ingot.stream"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@alias Pool fun(x: Tensor): Tensor

---The slides over one input. With `ceil_mode`, a last window that starts inside it gets the padding that it needs.
---@param x Tensor
---@param slides Slide[]
---@param ceil_mode boolean
---@return Slide[]
local function fit(x, slides, ceil_mode)
  local fitted = {}
  for index, slide in ipairs(slides) do
    local extent, span, after = x:size(index - #slides - 1) + slide.before, spatial.span(slide), slide.after
    local last = -((span - extent - after) // slide.stride) * slide.stride
    if ceil_mode and last >= 0 and last < extent then
      after = math.max(after, last + span - extent)
    end
    fitted[index] =
      { size = slide.size, stride = slide.stride, dilation = slide.dilation, before = slide.before, after = after }
  end
  return fitted
end

---@param rank integer
---@param kernel_size integer|integer[]
---@param options table<string, any>
---@return Slide[]
local function pool_slides(rank, kernel_size, options)
  check.that(type(options.padding) ~= "string", "padding must be a number or a list")
  options.stride = options.stride or kernel_size
  local slides = spatial.slides(rank, kernel_size, options)
  for _, slide in ipairs(slides) do
    check.that(2 * slide.before <= slide.size, "padding must be at most half of the kernel size")
  end
  return slides
end

---Reduces each window of `x` to one element.
---@param x Tensor
---@param slides Slide[]
---@param fill number
---@param reduce fun(windows: Tensor, axes: integer[]): Tensor
---@return Tensor
local function reduce_windows(x, slides, fill, reduce)
  local rank = x:dim()
  local reduced = reduce(spatial.windows(x, slides, fill), { rank, slides[2] and rank + 1, slides[3] and rank + 2 })
  return core.reshape(reduced, { table.unpack(core.sizes(reduced), 1, rank) })
end

---@param windows Tensor
---@param axes integer[]
---@return Tensor
local function sum(windows, axes)
  return core.reduce("sum", windows, axes)
end

---@param rank integer
---@param kernel_size integer|integer[]
---@param ... any stride, padding, dilation, ceil_mode
---@return Pool
local function max_pool(rank, kernel_size, ...)
  local defaults = { stride = check.NONE, padding = 0, dilation = 1, ceil_mode = false }
  local options = keywords({ "stride", "padding", "dilation" }, defaults, ...)
  local slides = pool_slides(rank, kernel_size, options)
  return function(x)
    x = spatial.input(x, rank)
    return reduce_windows(x, fit(x, slides, options.ceil_mode), -math.huge, core.max_first)
  end
end

---One over the number of elements that each window along an axis averages.
---@param slide Slide
---@param extent integer of the input
---@param count integer of windows
---@param include_padding boolean
---@return number[]|number shares one number if all are the same
local function shares(slide, extent, count, include_padding)
  local margin, result, same = include_padding and slide.before or 0, {}, true
  for index = 1, count do
    local start = (index - 1) * slide.stride - slide.before
    result[index] = 1 / (math.min(start + slide.size, extent + margin) - math.max(start, -margin))
    same = same and result[index] == result[1]
  end
  return same and result[1] or result
end

---@param rank integer
---@param kernel_size integer|integer[]
---@param ... any stride, padding, ceil_mode, count_include_pad, divisor_override
---@return Pool
local function avg_pool(rank, kernel_size, ...)
  local defaults =
    { stride = check.NONE, padding = 0, ceil_mode = false, count_include_pad = true, divisor_override = check.NONE }
  local options = keywords({ "stride", "padding" }, defaults, ...)
  local slides = pool_slides(rank, kernel_size, options)
  local divisor = options.divisor_override and check.size(options.divisor_override, "divisor_override")
  return function(x)
    x = spatial.input(x, rank)
    local y = reduce_windows(x, fit(x, slides, options.ceil_mode), 0, sum)
    if divisor then
      return y * (1 / divisor)
    end
    local scale = 1 ---@type Tensor|number
    for index, slide in ipairs(slides) do
      local axis = x:dim() - rank - 1 + index
      local share = shares(slide, x:size(axis), y:size(axis), options.count_include_pad)
      local is_probed = stream.probes("shares", x:size(axis))
      if is_probed and (slide.before == 0 or options.count_include_pad) then
        scale = scale / slide.size -- only the last window has another share
      elseif is_probed then
        local ones = F.ones(x:size(axis)) -- a stream has no table for its windows, so it counts
        scale = scale / spatial.along(reduce_windows(ones, fit(ones, { slide }, options.ceil_mode), 0, sum), y, axis)
      else
        scale = scale * (type(share) == "number" and share or spatial.along(F.tensor(share), y, axis))
      end
    end
    return y * scale
  end
end

---@param rank integer
---@param norm_type number
---@param kernel_size integer|integer[]
---@param ... any stride, ceil_mode
---@return Pool
local function lp_pool(rank, norm_type, kernel_size, ...)
  local options = keywords({ "stride", "ceil_mode" }, { stride = check.NONE, ceil_mode = false }, ...)
  check.that(check.number(norm_type, "norm_type") > 0, "norm_type must be above 0")
  local average, size = avg_pool(rank, kernel_size, options), 1
  for _, extent in ipairs(spatial.each(kernel_size, "kernel_size", rank, 1)) do
    size = size * extent
  end
  return function(x)
    local total = average(spatial.input(x, rank) ^ norm_type) * size
    return (total:masked_fill(total:eq(0), 1) ^ (1 / norm_type)):masked_fill(total:eq(0), 0)
  end
end

---Averages `count` windows along an axis, which differ in length or overlap.
---@param x Tensor
---@param axis integer
---@param count integer
---@return Tensor
local function average_unevenly(x, axis, count)
  local extent, indices, weights = x:size(axis), {}, {}
  local longest = -(-extent // count) + 1
  for window = 0, count - 1 do
    local start, stop = window * extent // count, -(-(window + 1) * extent // count)
    for index = start, start + longest - 1 do
      table.insert(indices, math.min(index, stop - 1))
      table.insert(weights, index < stop and 1 / (stop - start) or 0)
    end
  end
  local weight = spatial.along(core.data("float", { #weights }, weights), x, axis)
  local terms = F.where(weight:gt(0), x:index_select(axis, core.data("int", { #indices }, indices)) * weight, 0)
  return terms:unflatten(axis, { count, longest }):sum(axis + 1)
end

---@param rank integer
---@param output_size integer|integer[]
---@param surplus nil
---@return Pool
local function adaptive_avg_pool(rank, output_size, surplus)
  check.that(surplus == nil, "takes one output size: for two extents, write { height, width }")
  local counts = spatial.each(output_size, "output_size", rank, 1)
  return function(x)
    local y, channel = spatial.input(x, rank)
    local kernel = {}
    for index, count in ipairs(counts) do
      if y:size(channel + index) % count ~= 0 then
        y = average_unevenly(y, channel + index, count)
      end
      kernel[index] = y:size(channel + index) // count
    end
    return avg_pool(rank, kernel)(y)
  end
end

---@param make fun(rank: integer, ...: any): Pool
---@param kind string
---@param rank integer
---@return fun(size: integer|integer[], ...: any): Module layer
---@return fun(x: Tensor, size: integer|integer[], ...: any): Tensor functional
local function forms(make, kind, rank)
  return function(...)
    return module.stateless(kind, make(rank, ...))
  end, function(x, ...)
    return make(rank, ...)(x)
  end
end

nn.max_pool1d, F.max_pool1d = forms(max_pool, "max_pool1d", 1)
nn.max_pool2d, F.max_pool2d = forms(max_pool, "max_pool2d", 2)
nn.avg_pool1d, F.avg_pool1d = forms(avg_pool, "avg_pool1d", 1)
nn.avg_pool2d, F.avg_pool2d = forms(avg_pool, "avg_pool2d", 2)
nn.adaptive_avg_pool1d, F.adaptive_avg_pool1d = forms(adaptive_avg_pool, "adaptive_avg_pool1d", 1)
nn.adaptive_avg_pool2d, F.adaptive_avg_pool2d = forms(adaptive_avg_pool, "adaptive_avg_pool2d", 2)
nn.max_pool3d, F.max_pool3d = forms(max_pool, "max_pool3d", 3)
nn.avg_pool3d, F.avg_pool3d = forms(avg_pool, "avg_pool3d", 3)
nn.adaptive_avg_pool3d, F.adaptive_avg_pool3d = forms(adaptive_avg_pool, "adaptive_avg_pool3d", 3)
nn.lp_pool1d, F.lp_pool1d = forms(lp_pool, "lp_pool1d", 1)
nn.lp_pool2d, F.lp_pool2d = forms(lp_pool, "lp_pool2d", 2)
