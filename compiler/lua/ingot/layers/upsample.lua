-- Resizing the spatial axes, by the nearest element or by linear or cubic interpolation.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local resampling = require "ingot.resampling"
local scope = require "ingot.scope"
local spatial = require "ingot.spatial"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@class UpsampleOptions
---@field size? integer|integer[]
---@field scale_factor? number|number[]
---@field mode? "nearest"|"linear"|"bilinear"|"trilinear"|"bicubic"
---@field align_corners? boolean
---@field antialias? boolean

-- PyTorch's kernel for images of up to this height plus width disregards the scale factor along an axis whose extent
-- stays the same or doubles. Its other kernels follow the factor.
local SMALL_IMAGE = 128

---Rounds to float32, in which PyTorch works out the nearest element.
---@param value number
---@return number
local function single(value)
  return (string.unpack("f", string.pack("f", value)))
end

---@param x Tensor
---@param axis integer
---@param indices integer[]
---@return Tensor
local function take(x, axis, indices)
  return x:index_select(axis, core.data("int", { #indices }, indices))
end

---@param x Tensor
---@param axis integer
---@param count integer
---@param ratio number input elements for each output element
---@return Tensor
local function nearest(x, axis, count, ratio)
  local extent, indices = x:size(axis), {}
  local copies, repeats = count // extent, count % extent == 0
  for index = 0, count - 1 do
    indices[index + 1] = math.min(math.floor(single(index * single(ratio))), extent - 1)
    repeats = repeats and indices[index + 1] == index // copies
  end
  if not repeats then
    return take(x, axis, indices)
  end
  local shape = x:sizes()
  table.insert(shape, axis + 2, copies)
  return core.broadcast(x:unsqueeze(axis + 1), shape):flatten(axis, axis + 1)
end

---@param x Tensor
---@param axis integer
---@param count integer
---@param ratio number
---@param options UpsampleOptions
---@return Tensor
local function filtered(x, axis, count, ratio, options)
  local extent, is_cubic, is_aligned = x:size(axis), options.mode == "bicubic", options.align_corners
  if count == extent and (ratio == 1 or not is_cubic or options.antialias) then
    return x
  elseif scope.stream and not (is_aligned or is_cubic) and math.abs(count // extent * ratio - 1) < 1e-12 then
    return resampling.between_neighbours(x, axis, count // extent)
  end
  ratio = is_aligned and (count > 1 and (extent - 1) / (count - 1) or 0) or ratio
  return resampling.along(x, axis, count, {
    filter = is_cubic and resampling.cubic(options.antialias and -0.5 or -0.75) or resampling.LINEAR,
    source = function(index)
      local source = is_aligned and not options.antialias and index * ratio or (index + 0.5) * ratio - 0.5
      return (is_cubic or options.antialias) and source or math.max(source, 0)
    end,
    stretch = options.antialias and ratio or 1,
    stays_inside = options.antialias,
  })
end

---@param given? UpsampleOptions
---@return UpsampleOptions
local function checked(given)
  local options = check.options(
    given,
    { size = check.NONE, scale_factor = check.NONE, mode = "nearest", align_corners = false, antialias = false }
  )
  check.that((options.size == nil) ~= (options.scale_factor == nil), "needs either size or scale_factor")
  check.choice(options.mode, "mode", { "nearest", "linear", "bilinear", "trilinear", "bicubic" })
  check.that(not options.antialias or options.mode:find "^bi", 'antialias needs mode "bilinear" or "bicubic"')
  check.that(options.mode ~= "nearest" or not options.align_corners, "align_corners needs a linear mode")
  return options
end

---@param x Tensor [batch, channels, ...]
---@param options UpsampleOptions
---@return Tensor
function F.interpolate(x, options)
  x, options = operand.tensor(x), checked(options)
  local rank, factors = x:dim() - 2, options.scale_factor
  if rank < 1 or rank ~= (({ linear = 1, bilinear = 2, bicubic = 2, trilinear = 3 })[options.mode] or rank) then
    check.fail('mode "%s" cannot resize %s', options.mode, check.shape_text(x:sizes()))
  end
  check.that(type(factors) ~= "table" or #factors == rank, "scale_factor must be one number or a list of %d", rank)
  local sizes, ratios = options.size and spatial.each(options.size, "size", rank, 1) or {}, {}
  for index = 1, rank do
    local extent = x:size(index + 1)
    local factor = factors and check.number(type(factors) == "table" and factors[index] or factors, "scale_factor", 0)
    sizes[index] = sizes[index] or check.size(math.floor(extent * factor), "the scaled extent")
    ratios[index] = factor and 1 / factor or extent / sizes[index]
  end
  local is_small_image = rank == 2 and sizes[1] + sizes[2] <= SMALL_IMAGE
  for index, count in ipairs(sizes) do
    local axis, extent = index + 1, x:size(index + 1)
    if options.mode ~= "nearest" then
      x = filtered(x, axis, count, ratios[index], options)
    elseif is_small_image and (count == extent or count == 2 * extent) then
      x = nearest(x, axis, count, extent / count)
    else
      x = nearest(x, axis, count, ratios[index])
    end
  end
  return x
end

---@param options UpsampleOptions
---@return Module
function nn.upsample(options)
  options = checked(options)
  return module.stateless("upsample", function(x)
    return F.interpolate(x, options)
  end)
end
