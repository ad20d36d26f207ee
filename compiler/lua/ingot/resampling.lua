-- Resizing an axis by a filter: each result is a weighted sum of the elements near the place that it falls on.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local spatial = require "ingot.spatial"

local F = library.F

local MOST_ELEMENTS, MOST_WEIGHTS = 0x7fffffff, 1 << 22

---@class Filter
---@field radius integer
---@field weight fun(distance: number): number

---@class Resampling
---@field filter Filter
---@field source fun(index: integer): number where a result falls, both from 0
---@field stretch? number above 1, widens the filter against aliasing
---@field stays_inside? boolean whether places past an end have no weight, rather than the end's value

local resampling = {}

---@type Filter
resampling.LINEAR = {
  radius = 1,
  weight = function(distance)
    return math.max(1 - distance, 0)
  end,
}

---@param slope number at a distance of 1
---@return Filter
function resampling.cubic(slope)
  return {
    radius = 2,
    weight = function(distance)
      if distance <= 1 then
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
      end
      return distance < 2 and slope * (distance - 1) * (distance - 2) ^ 2 or 0
    end,
  }
end

---@param x Tensor
---@param axis integer
---@param count integer of results
---@param how Resampling
---@return Tensor
function resampling.along(x, axis, count, how)
  local stretch, last, indices, weights = math.max(how.stretch or 1, 1), x:size(axis) - 1, {}, {}
  local reach = math.ceil(how.filter.radius * stretch)
  local taps = 2 * reach
  check.that(count * taps <= MOST_WEIGHTS, "resizing by more than %d weights is not supported", MOST_WEIGHTS)
  for index = 0, count - 1 do
    local source, total = how.source(index), 0
    for tap = 1, taps do
      local place = math.floor(source) - reach + tap
      local is_out = how.stays_inside and (place < 0 or place > last)
      indices[#indices + 1] = math.max(0, math.min(place, last))
      weights[#weights + 1] = is_out and 0 or how.filter.weight(math.abs(place - source) / stretch)
      total = total + weights[#weights]
    end
    for tap = #weights - taps + 1, total ~= 0 and #weights or 0 do
      weights[tap] = weights[tap] / total
    end
  end
  local places, shares = core.data("int", { count, taps }, indices), core.data("float", { count, taps }, weights)
  local function terms(picked, factors)
    return x:index_select(axis, picked) * spatial.along(factors, x, axis)
  end
  if x:numel() // x:size(axis) * taps * count <= MOST_ELEMENTS then
    return terms(places:flatten(), shares:flatten()):unflatten(axis, { count, taps }):sum(axis + 1)
  end
  local sum = terms(places:select(1, 0), shares:select(1, 0))
  for tap = 1, taps - 1 do
    sum = sum + terms(places:select(1, tap), shares:select(1, tap))
  end
  return sum
end

---Linear interpolation by a whole factor, in the form that streams: each element and its neighbours give `factor`.
---@param x Tensor
---@param axis integer
---@param factor integer
---@return Tensor
function resampling.between_neighbours(x, axis, factor)
  local near = F.pad(x:movedim(axis, -1), { 1, 1 }, "replicate"):unfold(-1, 3, 1)
  local own, offsets = near:narrow(-1, 1, 1), (F.arange(factor) + 0.5) / factor - 0.5
  local neighbour = F.where(offsets:lt(0), near:narrow(-1, 0, 1), near:narrow(-1, 2, 1))
  return (own * (1 - offsets:abs()) + neighbour * offsets:abs()):flatten(-2):movedim(-1, axis)
end

return resampling
