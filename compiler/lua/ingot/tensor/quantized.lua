-- Between floats and the narrow ints that stand for them: x = scale * (q - zero_point).
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local library = require "ingot.library"
local operand = require "ingot.operand"

---@class F
local F = library.F

---@param value Tensor|number
---@param name string
---@param dtype Dtype
---@param x Tensor
---@param axis? integer along which it may be a vector
---@return Tensor
local function parameter(value, name, dtype, x, axis)
  if type(value) == "number" then
    check.that(dtype == "int" or value > 0 and value < math.huge, "the scale must be above 0, not %s", tostring(value))
    return core.constant(dtype, {}, dtype == "int" and check.integer(value, "the zero point", -65536, 65536) or value)
  end
  value = operand.tensor(value)
  check.that(value:dtype() == dtype, "the %s must be %s, not %s", name, dtype, value:dtype())
  local shape = {}
  for position = 1, x:dim() do
    shape[position] = axis and value:numel() > 1 and position - 1 == check.axis(axis, x:dim()) and x:size(axis) or 1
  end
  check.that(
    value:numel() == 1 or axis and value:numel() == x:size(axis),
    "the %s of shape %s is neither one number nor one for each index along `axis`",
    name,
    check.shape_text(value:sizes())
  )
  return core.reshape(value, shape)
end

---@param q Tensor
---@param scale Tensor|number
---@param zero_point Tensor|integer
---@return Tensor q
local function noted(q, scale, zero_point)
  if type(scale) == "number" and type(zero_point) == "number" then
    fields.quantizations[q] = { scale = scale, zero_point = math.floor(zero_point) }
  end
  return q
end

---Rounds to the nearest int, a tie to the even side, and saturates.
---@param x Tensor
---@param scale Tensor|number
---@param zero_point? Tensor|integer
---@param options? { dtype?: NarrowType, axis?: integer, rounding?: Rounding }
---@return Tensor
function F.quantize(x, scale, zero_point, options)
  options = check.options(options, { dtype = "int8", axis = check.NONE, rounding = "even" })
  x = operand.to(operand.tensor(x), "float")
  local axis, dtype = options.axis, check.choice(options.dtype, "the type", { "int8", "uint8", "int16" })
  local rounding = check.choice(options.rounding, "rounding", { "even", "away", "twice" })
  local scales, zeros =
    parameter(scale, "scale", "float", x, axis), parameter(zero_point or 0, "zero point", "int", x, axis)
  return noted(core.quantize(x, scales, zeros, dtype, rounding), scale, zero_point or 0)
end

---The gradient passes back through F.quantize wherever the value did not saturate.
---@param q Tensor
---@param scale? Tensor|number without one, those that it was quantized with, as a model file's result was
---@param zero_point? Tensor|integer
---@param options? { axis?: integer }
---@return Tensor
function F.dequantize(q, scale, zero_point, options)
  local axis = check.options(options, { axis = check.NONE }).axis
  q = operand.tensor(q)
  check.that(q:dtype() == "int", "it takes ints, not %s", q:dtype())
  if scale == nil then
    local known = fields.quantizations[q] or check.fail "needs a scale, since these ints have none of their own"
    scale, zero_point = known.scale, known.zero_point
  end
  local scales, zeros =
    parameter(scale, "scale", "float", q, axis), parameter(zero_point or 0, "zero point", "int", q, axis)
  return core.dequantize(noted(q, scale, zero_point or 0), scales, zeros)
end
