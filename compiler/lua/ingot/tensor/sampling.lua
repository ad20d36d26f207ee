-- Drawing indices at random, in proportion to weights along the last axis.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"

---@class Tensor
local Tensor = library.Tensor
local F = library.F

---The spacing of uniform random numbers.
local GRAIN = 2 ^ -24

---Each index waits for an exponential time at the rate of its weight, and the first to finish are drawn.
---@param weights Tensor
---@param count integer
---@return Tensor
local function without_replacement(weights, count)
  -- With one random number, some of many thousands would wait no time at all, and win whatever their weight.
  local uniform = (F.rand_like(weights) + F.rand_like(weights) * GRAIN):clamp(GRAIN * GRAIN, 1 - GRAIN)
  local log_times = (-(-uniform):log1p()):log() - weights:log()
  return core.argsort(log_times, weights:dim() - 1, count, false)
end

---Draws a pair of neighbours by its sum, and then one of the two. A draw takes time logarithmic in the weights, and a
---small weight is not lost as it would be in a running sum.
---@param weights Tensor
---@param count integer
---@return Tensor
local function with_replacement(weights, count)
  local axis, shape = weights:dim() - 1, weights:sizes()
  local extent = shape[#shape]
  if extent == 1 then
    shape[#shape] = count
    return F.zeros(shape, { dtype = "int" })
  end
  local half, padded = (extent + 1) // 2, core.pad(weights, axis, 0, extent % 2, 1, 0)
  local first = core.slice(padded, axis, 0, half, 2)
  local sums = first + core.slice(padded, axis, 1, half, 2)
  local pair = with_replacement(sums, count)
  local chance = core.gather(first / sums, pair, axis)
  return pair * 2 + F.rand_like(chance):ge(chance)
end

---Weights need not add up to 1. The call fails, as for a bad index, if one is negative or not finite, or if too few are
---above zero.
---@param ... integer|boolean|{ num_samples?: integer, replacement?: boolean }
---@return Tensor indices `num_samples` of them along the last axis
function Tensor:multinomial(...)
  local options = keywords({ "num_samples", "replacement" }, { num_samples = check.NONE, replacement = false }, ...)
  local count, row = check.size(options.num_samples, "num_samples"), { keepdim = true }
  check.that(self:dtype() == "float", "the weights must be floats, not %ss", self:dtype())
  check.that(self:dim() > 0, "needs a vector of weights, not a scalar")
  local weights, extent = self:detach(), self:size(-1)
  check.that(
    options.replacement or count <= extent,
    "cannot draw %d of %d without replacement: write { replacement = true }",
    count,
    extent
  )
  local drawn = options.replacement and with_replacement(weights / weights:amax(-1, row), count)
    or without_replacement(weights, count)
  local has_enough = weights:gt(0):sum(-1, row):ge(options.replacement and 1 or count)
  local is_valid = has_enough & (weights:ge(0) & weights:isfinite()):all(-1, row)
  return core.checked(drawn:where(is_valid, -1), extent)
end
