-- The discrete Fourier transform, as a few small products with twiddles between them (Cooley and Tukey).
--
-- Signals here are [rows, parts, length], where the parts are the real one and, if there are two, the imaginary one.
local check = require "ingot.check"
local core = require "ingot.core"

local fourier = {}

-- A product of up to 32 points is quicker than two stages. The last stage keeps at least 16, to fill a vector.
local RADIX, LAST = 32, 16
local LONGEST, LARGEST_PRIME = 1 << 20, 512

---@class Transform
---@field points integer the signal is cut, or padded with zeros, to this length
---@field sign integer of the exponent: -1 forwards
---@field count integer how many of the first results are wanted
---@field parts integer of those

---@type table<string, Tensor>
local tables = {}

---@param key string
---@param shape Shape of four axes
---@param element fun(a: integer, b: integer, c: integer, d: integer): number
---@return Tensor
local function constant(key, shape, element)
  key = key .. check.shape_text(shape)
  if not tables[key] then
    local list = {}
    for index = 0, shape[1] * shape[2] * shape[3] * shape[4] - 1 do
      local outer = index // (shape[3] * shape[4])
      list[index + 1] = element(outer // shape[2], outer % shape[2], index // shape[4] % shape[3], index % shape[4])
    end
    tables[key] = core.data("float", shape, list)
  end
  return tables[key]
end

---What one part of a number adds to one part of its product with a root of unity. It is exact at right angles.
---@param power integer
---@param points integer
---@param from integer
---@param to integer
---@return number
local function rotation(power, points, from, to)
  local quarters = (4 * power + (from - to) * points) % (4 * points)
  return quarters % (2 * points) == points and 0 or math.cos(math.pi * quarters / (2 * points))
end

---@param points integer
---@return integer
local function first_factor(points)
  if points <= RADIX then
    return points
  end
  for factor = math.min(RADIX, points // LAST), 2, -1 do
    if points % factor == 0 then
      return factor
    end
  end
  local factor = 2
  while points % factor ~= 0 do
    factor = factor + 1
  end
  check.that(factor <= LARGEST_PRIME, "the length has the prime factor %d, but the limit is %d", factor, LARGEST_PRIME)
  return factor
end

---@param x Tensor
---@param how Transform
---@return Tensor
local function directly(x, how)
  local shape = { x:size(1), x:size(2), how.parts, how.count }
  local matrix = constant(("direct %d"):format(how.sign * how.points), shape, function(from, j, to, k)
    return rotation(how.sign * j * k, how.points, from, to)
  end)
  return core.contract(x, "rpj", matrix, "pjqk", "rqk")
end

---@param y Tensor [rows, factor, 2, rest]
---@param how Transform
---@return Tensor
local function twiddled(y, how)
  local shape = { 1, y:size(1), 2, y:size(3) }
  local cosines = constant("cosines", shape, function(_, k, _, j)
    return rotation(j * k, how.points, 0, 0)
  end)
  local sines = constant(("sines %d"):format(how.sign), shape, function(_, k, to, j)
    return rotation(how.sign * j * k, how.points, 1 - to, to)
  end)
  return y * cosines + y:flip(2) * sines
end

---@param x Tensor
---@param how Transform
---@return Tensor
function fourier.transform(x, how)
  check.that(how.points <= LONGEST, "the transform has %d points, but the limit is %d", how.points, LONGEST)
  x = x:narrow(2, 0, math.min(x:size(2), how.points))
  local factor = first_factor(how.points)
  if factor == how.points then
    return directly(x, how)
  end
  local rows, parts, rest = x:size(0), x:size(1), how.points // factor
  x = core.pad(x, 2, 0, -x:size(2) % rest, 1, 0):reshape(rows, parts, -1, rest)
  local shape = { factor, 2, parts, x:size(2) }
  local matrix = constant(("stage %d"):format(how.sign), shape, function(k, to, from, j)
    return rotation(how.sign * j * k, factor, from, to)
  end)
  local y = twiddled(core.contract(matrix, "kqpj", x, "rpjl", "rkql"), how):reshape(-1, 2, rest)
  local count = (how.count + factor - 1) // factor
  y = fourier.transform(y, { points = rest, sign = how.sign, count = count, parts = how.parts })
  return y:reshape(rows, factor, how.parts, count):permute(0, 2, 3, 1):flatten(2):narrow(2, 0, how.count)
end

---Transforms one axis of a tensor whose last axis holds the parts.
---@param x Tensor
---@param axis integer from 0
---@param how Transform
---@return Tensor
function fourier.along(x, axis, how)
  x = x:float():movedim(axis, -1)
  local shape = x:sizes()
  local y = fourier.transform(x:reshape(-1, x:size(-2), x:size(-1)), how)
  shape[#shape - 1], shape[#shape] = how.parts, how.count
  return y:reshape(shape):movedim(-1, axis)
end

---The real signal of which this is the first half of the spectrum, times its length.
---@param x Tensor whose last axis holds both parts
---@param axis integer from 0
---@param points integer
---@return Tensor with one part
function fourier.from_half(x, axis, points)
  local bins, shape, counts = math.min(x:size(axis), points // 2 + 1), {}, {}
  check.that(points <= LONGEST, "the transform has %d points, but the limit is %d", points, LONGEST)
  for bin = 0, bins - 1 do
    counts[bin + 1] = (bin == 0 or 2 * bin == points) and 1 or 2
  end
  for position = 1, x:dim() - axis do
    shape[position] = position == 1 and bins or 1
  end
  x = x:narrow(axis, 0, bins) * core.data("float", shape, counts)
  return fourier.along(x, axis, { points = points, sign = 1, count = points, parts = 1 })
end

---A window that is a sum of cosines, of alternating signs.
---@param length integer
---@param is_periodic boolean
---@param weights number[]
---@return Tensor
function fourier.cosine_window(length, is_periodic, weights)
  check.that(length <= LONGEST, "the window has %d points, but the limit is %d", length, LONGEST)
  local list, period = {}, is_periodic and length or length - 1
  for index = 0, length - 1 do
    local sum = 0
    for order, weight in ipairs(weights) do
      sum = sum + (-1) ^ (order - 1) * weight * math.cos(2 * math.pi * (order - 1) * index / math.max(period, 1))
    end
    list[index + 1] = sum
  end
  return core.data("float", { length }, list)
end

return fourier
