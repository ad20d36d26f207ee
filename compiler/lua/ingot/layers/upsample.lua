-- Resizing the spatial axes, by the nearest element or by linear interpolation.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local scope = require "ingot.scope"
local spatial = require "ingot.spatial"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@class UpsampleOptions
---@field size? integer|integer[]
---@field scale_factor? number|number[]
---@field mode? "nearest"|"linear"|"bilinear"
---@field align_corners? boolean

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

---Linear interpolation by a whole factor, in the form that streams: each element and its neighbours give `factor`.
---@param x Tensor
---@param axis integer
---@param factor integer
---@return Tensor
local function between_neighbours(x, axis, factor)
  local near = F.pad(x:movedim(axis, -1), { 1, 1 }, "replicate"):unfold(-1, 3, 1)
  local own, offsets = near:narrow(-1, 1, 1), (F.arange(factor) + 0.5) / factor - 0.5
  local neighbour = F.where(offsets:lt(0), near:narrow(-1, 0, 1), near:narrow(-1, 2, 1))
  return (own * (1 - offsets:abs()) + neighbour * offsets:abs()):flatten(-2):movedim(-1, axis)
end

---@param x Tensor
---@param axis integer
---@param count integer
---@param ratio number
---@param align_corners boolean
---@return Tensor
local function linear(x, axis, count, ratio, align_corners)
  local last, below, weights = x:size(axis) - 1, {}, {}
  if count == last + 1 then
    return x
  elseif scope.stream and not align_corners and math.abs(count // (last + 1) * ratio - 1) < 1e-12 then
    return between_neighbours(x, axis, count // (last + 1))
  end
  for index = 1, count do
    local source = align_corners and (index - 1) * last / math.max(count - 1, 1)
      or math.max((index - 0.5) * ratio - 0.5, 0)
    below[index] = math.min(math.floor(source), last)
    weights[index] = source - below[index]
  end
  return spatial.interpolate(x, axis, below, weights)
end

---@param given? UpsampleOptions
---@return UpsampleOptions
local function checked(given)
  local options =
    check.options(given, { size = check.NONE, scale_factor = check.NONE, mode = "nearest", align_corners = false })
  check.that((options.size == nil) ~= (options.scale_factor == nil), "needs either size or scale_factor")
  check.choice(options.mode, "mode", { "nearest", "linear", "bilinear" })
  check.that(options.mode ~= "nearest" or not options.align_corners, "align_corners needs a linear mode")
  return options
end

---@param x Tensor [batch, channels, ...]
---@param options UpsampleOptions
---@return Tensor
function F.interpolate(x, options)
  x, options = operand.tensor(x), checked(options)
  local rank, factors = x:dim() - 2, options.scale_factor
  if rank < 1 or rank ~= (({ linear = 1, bilinear = 2 })[options.mode] or rank) then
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
      x = linear(x, axis, count, ratios[index], options.align_corners)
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
