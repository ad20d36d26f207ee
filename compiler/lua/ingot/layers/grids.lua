-- Reading an image at places that a grid gives, and the grids of affine maps.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"

---@class F
local F = library.F

local CUBIC_SLOPE = -0.75

---Mirrors places about two ends until they lie between them.
---@param place Tensor
---@param low number
---@param high number
---@return Tensor
local function reflected(place, low, high)
  if high == low then
    return F.zeros_like(place)
  end
  local distance, span = (place - low):abs(), high - low
  local turns = (distance / span):floor():detach()
  local rest = distance - turns * span
  return F.where(((turns / 2):floor() * 2):eq(turns), rest + low, high - rest)
end

---@param place Tensor in elements
---@param extent integer
---@param options table<string, any>
---@return Tensor
local function padded(place, extent, options)
  if options.padding_mode == "zeros" then
    return place
  elseif options.padding_mode == "reflection" then
    local margin = options.align_corners and 0 or 0.5
    place = reflected(place, -margin, extent - 1 + margin)
  end
  return place:where(place:gt(0) & place:lt(extent - 1), place:detach():clamp(0, extent - 1))
end

---@param distance Tensor
---@param is_near boolean whether it is at most 1
---@return Tensor
local function cubic(distance, is_near)
  if is_near then
    return ((CUBIC_SLOPE + 2) * distance - (CUBIC_SLOPE + 3)) * distance * distance + 1
  end
  return CUBIC_SLOPE * (distance - 1) * (distance - 2):square()
end

---The elements along one axis that each place reads.
---@param coordinate Tensor from -1 to 1
---@param extent integer
---@param options table<string, any>
---@return { index: Tensor, weight: Tensor }[]
local function taps_of(coordinate, extent, options)
  local place = options.align_corners and (coordinate + 1) / 2 * (extent - 1) or ((coordinate + 1) * extent - 1) / 2
  local is_cubic, taps = options.mode == "bicubic", {}
  place = is_cubic and place or padded(place, extent, options)
  local first = (options.mode == "nearest" and place:round() or place:floor()):detach()
  local part = place - first
  local weights = options.mode == "nearest" and { F.ones_like(place) }
    or is_cubic and { cubic(part + 1, false), cubic(part, true), cubic(1 - part, true), cubic(2 - part, false) }
    or { 1 - part, part }
  for tap, weight in ipairs(weights) do
    local index = is_cubic and padded(first + (tap - 2), extent, options) or first + (tap - 1)
    local is_inside = index:ge(0) & index:le(extent - 1)
    taps[tap] = { index = index:where(is_inside, 0):int(), weight = weight:where(is_inside, 0) }
  end
  return taps
end

---@param x Tensor [batch, channels, height, width], or with a depth
---@param grid Tensor [batch, ..., 2 or 3]: x first, then y and z, each from -1 to 1
---@param ... any mode, padding_mode, align_corners
---@return Tensor [batch, channels, ...]
function F.grid_sample(x, grid, ...)
  local defaults = { mode = "bilinear", padding_mode = "zeros", align_corners = false }
  local options = keywords({ "mode", "padding_mode", "align_corners" }, defaults, ...)
  check.choice(options.mode, "mode", { "bilinear", "nearest", "bicubic" })
  check.choice(options.padding_mode, "padding_mode", { "zeros", "border", "reflection" })
  x, grid = operand.to(x, "float"), operand.to(grid, "float")
  local rank = x:dim() - 2
  if rank < 1 or grid:dim() ~= x:dim() or grid:size(-1) ~= rank or grid:size(0) ~= x:size(0) then
    check.fail("a grid %s does not fit %s", check.shape_text(grid:sizes()), check.shape_text(x:sizes()))
  end
  local points, corners = grid:reshape(x:size(0), 1, -1, rank), { { index = 0, weight = 1 } }
  for axis = 2, rank + 1 do
    local finer = {}
    for _, tap in ipairs(taps_of(points:select(-1, rank + 1 - axis), x:size(axis), options)) do
      for _, corner in ipairs(corners) do
        finer[#finer + 1] = { index = corner.index * x:size(axis) + tap.index, weight = corner.weight * tap.weight }
      end
    end
    corners = finer
  end
  local flat, sum = x:flatten(2), nil
  for _, corner in ipairs(corners) do
    local term = core.gather(flat, corner.index, 2) * corner.weight
    sum = sum and sum + term or term
  end
  return sum:reshape { x:size(0), x:size(1), table.unpack(grid:sizes(), 2, rank + 1) }
end

---@param theta Tensor [batch, 2, 3], or [batch, 3, 4]
---@param size Shape of the image that is to be made, with its batch and channels
---@param ... any align_corners
---@return Tensor grid
function F.affine_grid(theta, size, ...)
  local is_aligned = keywords({ "align_corners" }, { align_corners = false }, ...).align_corners
  theta, size = operand.to(theta, "float"), check.shape(size)
  local rank = #size - 2
  if rank < 1 or not check.same_shape(theta:sizes(), { size[1], rank, rank + 1 }) then
    check.fail("theta is %s, which does not fit the size %s", check.shape_text(theta:sizes()), check.shape_text(size))
  end
  local function column(index)
    local values = theta:select(2, index)
    for _ = 1, rank do
      values = values:unsqueeze(1)
    end
    return values
  end
  local grid = column(rank)
  for index = 0, rank - 1 do
    local extent = size[#size - index]
    local half = extent == 1 and 0 or is_aligned and 1 or 1 - 1 / extent
    local places = F.linspace(-half, half, extent)
    for _ = 0, index do
      places = places:unsqueeze(-1)
    end
    grid = grid + places * column(index)
  end
  return grid
end
