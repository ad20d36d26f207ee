-- The operators for which TFLite's integers are not simply its floats, rounded. These follow its arithmetic to the bit.
local builtin = require "ingot.tflite.builtin"
local check = require "ingot.check"
local core = require "ingot.core"
local values = require "ingot.onnx.values"

local fixed_point = {}

local ONE = 0x7fffffff -- as near as a fraction of 31 bits comes
local LEAST = { int8 = -128, uint8 = 0 }

---@param op string
---@param x Tensor
---@param y Tensor|integer
---@return Tensor
local function apply(op, x, y)
  y = type(y) == "number" and core.constant("int", {}, y) or y --[[@as Tensor]]
  local shape = values.broadcast_shape(x:sizes(), y:sizes())
  return core.binary(op, core.broadcast(x, shape), core.broadcast(y, shape))
end

---@param x number
---@return integer
local function round(x)
  return x < 0 and -math.floor(0.5 - x) or math.floor(x + 0.5)
end

---Limits ints to the bounds of a fused activation, and to the type of the result.
---@param call TfliteCall
---@param y Tensor
---@return Tensor
local function finish(call, y)
  local output = assert(builtin.single(call.outputs[1]))
  for position, bound in ipairs(builtin.CLAMPS[call.activation]) do
    local level = output.zero_point
      + round(math.max(-1e6, math.min(values.convert(bound / output.scale, "float"), 1e6)))
    if position == 1 and level > LEAST[call.type] or position == 2 and level < LEAST[call.type] + 255 then
      y = apply(position == 1 and "maximum" or "minimum", y, level)
    end
  end
  return y:to(call.type)
end

---@param call TfliteCall
---@param count integer of inputs
---@return boolean
local function is_of_bytes(call, count)
  for position = 1, count do
    local input = call.inputs[position]
    if not (input and input.type == call.type and #input.scales == 1 and input.scales[1] > 0) then
      return false
    end
  end
  return LEAST[call.type] ~= nil and builtin.CLAMPS[call.activation or 0] ~= nil and call.outputs[1].scales[1] > 0
end

---Both terms are brought to one finer scale, and each is rounded there.
---@param op "add"|"sub"
---@return fun(call: TfliteCall, a: Value, b: Value): Tensor?
function fixed_point.sum(op)
  local finer = 20
  return function(call, ...)
    if not is_of_bytes(call, 2) then
      return nil
    end
    local terms, output = { ... }, call.outputs[1]
    local common = 2 * math.max(call.inputs[1].scales[1], call.inputs[2].scales[1])
    if common / output.scales[1] >= 2 ^ finer then
      return nil
    end
    for position, input in ipairs(call.inputs) do
      local steps, ratio = values.tensor(terms[position]) - input.zero_points[1], input.scales[1] / common
      terms[position] = ratio == 0.5 and apply("shift_left", steps, finer - 1)
        or core.rescale(apply("shift_left", steps, finer), ratio, "twice")
    end
    local total = core.rescale(apply(op, terms[1], terms[2]), common / (2 ^ finer * output.scales[1]), "twice")
    return finish(call, total + output.zero_points[1])
  end
end

---A tie goes away from the int 0, not from the zero point.
---@param call TfliteCall
---@param sums fun(): Tensor, Tensor of each window's ints, and how many they are
---@return Tensor?
function fixed_point.average(call, sums)
  if not is_of_bytes(call, 1) then
    return nil
  end
  local total, count = sums()
  local size = apply("div", total:abs() + apply("shift_right", count, 1), count)
  return finish(call, size:where(total:gt(0), -size))
end

---Interpolates along one axis, with ten more bits after the point.
---@param call TfliteCall
---@param x Tensor
---@param axis integer
---@param size integer
---@return Tensor
local function stretch(call, x, axis, size)
  local extent, corner = x:size(axis), call.align_corners ~= 0 and size > 1 and 1 or 0
  local step = (1024 * (extent - corner) + (size - corner) // 2) // (size - corner)
  local lows, highs, shares = {}, {}, {}
  for index = 1, size do
    local place = (index - 1) * step + (call.half_pixel ~= 0 and step // 2 - 512 or 0)
    lows[index] = math.max(math.min(place // 1024, extent - 1), 0)
    highs[index] = math.min((place + 1023) // 1024, extent - 1)
    shares[index] = place - 1024 * lows[index]
  end
  local low = x:index_select(axis, core.data("int", { size }, lows))
  local high = x:index_select(axis, core.data("int", { size }, highs))
  return low * 1024 + (high - low) * core.data("int", axis == 1 and { size, 1, 1 } or { size, 1 }, shares)
end

---@param call TfliteCall
---@param x Tensor
---@param sizes integer[]
---@return Tensor?
function fixed_point.bilinear(call, x, sizes)
  if not is_of_bytes(call, 1) or x:dim() ~= 4 or #sizes ~= 2 or math.min(sizes[1], sizes[2]) < 1 then
    return nil
  end
  check.that(math.max(sizes[1], sizes[2]) <= 65536, "an image cannot be resized to more than 65536 pixels a side")
  local total = stretch(call, stretch(call, x, 1, sizes[1]), 2, sizes[2])
  local size = apply("shift_right", total:abs() + (1 << 19), 20)
  return size:where(total:gt(0), -size):to(call.type)
end

---@param a integer
---@param b integer
---@return integer product of two fractions of 31 bits
local function times(a, b)
  return (a * b + 0x40000000) // 0x80000000
end

---@param x integer
---@param bits integer
---@return integer
local function halved(x, bits)
  return round(x / 2 ^ bits)
end

---A polynomial about -1/8 gives the last quarter, and each higher bit a constant factor.
---@param x integer at most 0, with 26 bits after the point
---@return integer
local function exponential(x)
  local quarter = 0x1000000
  local rest = x % quarter - quarter
  local t, centre = rest * 32 + 0x10000000, round(math.exp(-1 / 8) * 2 ^ 31)
  local square = times(t, t)
  local higher = halved(times(halved(times(square, square), 2) + times(square, t), round(2 ^ 31 / 3)) + square, 1)
  local result, quarters = centre + times(centre, t + higher), (rest - x) // quarter
  for bit = 0, 6 do
    if quarters // (1 << bit) % 2 == 1 then
      result = times(result, round(math.exp(-2 ^ (bit - 2)) * 2 ^ 31))
    end
  end
  return x == 0 and ONE or result
end

---@param factor number what one step of the input adds to the exponent
---@return Tensor table of the exponential for each distance below the largest input
local function exponentials(factor)
  local fraction, shift, items = math.min(factor * 2 ^ 26, ONE), 0, {}
  while round(fraction * 2 ^ 31) > ONE do
    fraction, shift = fraction / 2, shift + 1
  end
  for distance = 0, 255 do
    local is_near = distance * 2 ^ shift <= 31 * 2 ^ 26
    items[distance + 1] = is_near and exponential(times(-distance * (1 << shift), round(fraction * 2 ^ 31))) or 0
  end
  return core.data("int", { 256 }, items)
end

---Three of Newton's steps, from the best line.
---@param x Tensor fractions from a half up
---@return Tensor fractions of 1 / 2x
local function reciprocal(x)
  local y = apply("mul_round", x, round(-32 / 17 * 2 ^ 29)) + round(48 / 17 * 2 ^ 29)
  for _ = 1, 3 do
    y = y + apply("shift_left", apply("mul_round", y, 0x20000000 - apply("mul_round", x, y)), 2)
  end
  return y + apply("minimum", y, ONE - y)
end

---@param call TfliteCall
---@param x Tensor
---@return Tensor?
function fixed_point.softmax(call, x)
  local sum_bits, output = 12, call.outputs[1]
  local is_usual = is_of_bytes(call, 1) and output.scales[1] == 1 / 256 and output.zero_points[1] == LEAST[call.type]
  if not (is_usual and x:size(-1) < 1 << sum_bits and call.beta * call.inputs[1].scales[1] * 2 ^ 26 > 1) then
    return nil
  end
  local function rounded_shift(y, bits)
    return apply("shift_right", apply("shift_right", y, bits - 1) + 1, 1)
  end
  local axes = { x:dim() - 1 }
  local distances = (core.reduce("max", x, axes) - x):to "uint8"
  local powers = core.look_up(exponentials(call.beta * call.inputs[1].scales[1]), distances)
  local total = core.reduce("sum", rounded_shift(powers, sum_bits), axes)
  local bits = core.constant("int", total:sizes(), 0) -- that the total has above its unit
  for bit = 1, math.ceil(math.log(x:size(-1), 2)) do
    bits = bit < sum_bits and bits + total:ge(1 << 31 - sum_bits + bit):int() or bits
  end
  local share = apply("mul_round", reciprocal(apply("shift_left", total, sum_bits - 1 - bits)), powers)
  return (rounded_shift(share, bits + (31 - 8)) + output.zero_points[1]):to(call.type)
end

return fixed_point
