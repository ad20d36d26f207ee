-- Arithmetic, comparisons and conversions, one element at a time, with PyTorch's broadcasting and type promotion.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

---@class Tensor
local Tensor = library.Tensor
---@class F
local F = library.F

local LARGEST_MULTIPLIED_POWER = 16
local NO_BITS = "takes ints and bools, not floats: compare first, as in x:gt(0), or convert with x:int()"

---@return Dtype
function Tensor:dtype()
  return core.dtype(self)
end

---Converts to a type. "bf16" and "f16" round to that precision, value and gradient alike, and stay "float".
---@param dtype Dtype|"bf16"|"f16"|NarrowType
---@return Tensor
function Tensor:to(dtype)
  check.choice(dtype, "the type", { "float", "int", "bool", "bf16", "f16", "int8", "uint8", "int16" })
  if dtype == "int" then
    return self:int()
  elseif dtype:find "int" then
    local limited = self:dtype() == "float" and self:detach():maximum(-65536):minimum(65536) or self
    return core.saturate(operand.to(limited, "int"), dtype --[[@as NarrowType]])
  end
  if dtype == "bf16" or dtype == "f16" then
    return core.unary("round_" .. dtype, operand.to(self, "float"))
  end
  return operand.to(self, dtype --[[@as Dtype]])
end

---@return Tensor
function Tensor:float()
  return operand.to(self, "float")
end

---@return Tensor
function Tensor:int()
  return core.saturate(operand.to(self, "int"), "int")
end

---@return Tensor
function Tensor:bool()
  return operand.to(self, "bool")
end

---@return Tensor
function Tensor:detach()
  return core.detach(self)
end

---@param op string
---@return fun(x: Tensor): Tensor
local function on_floats(op)
  return function(x)
    return core.unary(op, operand.to(x, "float"))
  end
end

Tensor.exp = on_floats "exp"
Tensor.expm1 = on_floats "expm1"
Tensor.log = on_floats "log"
Tensor.log1p = on_floats "log1p"
Tensor.sqrt = on_floats "sqrt"
Tensor.sin = on_floats "sin"
Tensor.cos = on_floats "cos"
Tensor.tanh = on_floats "tanh"
Tensor.sigmoid = on_floats "sigmoid"
Tensor.erf = on_floats "erf"

---@return Tensor
function Tensor:neg()
  check.that(self:dtype() ~= "bool", "cannot negate a bool tensor: write x:logical_not()")
  return core.unary("neg", self)
end

---@return Tensor
function Tensor:abs()
  return core.unary("abs", self)
end

---@return Tensor
function Tensor:relu()
  return self:dtype() == "float" and core.unary("relu", self) or self:maximum(0)
end

---@return Tensor
function Tensor:floor()
  return self:dtype() == "int" and self or core.unary("floor", self)
end

---@return Tensor
function Tensor:ceil()
  return -(-self):floor()
end

---To the nearest whole number, ties to even.
---@return Tensor
function Tensor:round()
  local below = self:floor()
  local excess = self - below
  return F.where(excess:gt(0.5) | excess:eq(0.5) & ((below / 2):floor() * 2):ne(below), below + 1, below)
end

---@return Tensor
function Tensor:sign()
  return (self:gt(0):int() - self:lt(0):int()):to(self:dtype())
end

---@return Tensor
function Tensor:reciprocal()
  return 1 / self
end

---@return Tensor
function Tensor:rsqrt()
  return 1 / self:sqrt()
end

---@return Tensor
function Tensor:square()
  return self * self
end

---@return Tensor
function Tensor:tan()
  return self:sin() / self:cos()
end

---@return Tensor
function Tensor:log2()
  return self:log() * (1 / math.log(2))
end

---@return Tensor
function Tensor:log10()
  return self:log() * (1 / math.log(10))
end

---@param column Shape
---@param row Shape
---@return boolean
local function is_column_with_row(column, row)
  return #column == 2 and #row == 1 and column[2] == 1 and column[1] == row[1] and row[1] == scope.rows and row[1] > 1
end

---Promotes two operands, and warns of a broadcast that is seldom meant.
---@param a Tensor|number
---@param b Tensor|number
---@param least? Dtype
---@return Tensor, Tensor, Dtype
local function operands(a, b, least)
  local x, y, dtype = operand.promote(a, b, least)
  if core.direct() then
    local x_shape, y_shape = core.sizes(x), core.sizes(y)
    if is_column_with_row(x_shape, y_shape) or is_column_with_row(y_shape, x_shape) then
      local square = check.shape_text { scope.rows, scope.rows }
      local message = "%s and %s broadcast to %s: if each row should meet only its own, use :squeeze(-1)"
      core.warn(message:format(check.shape_text(x_shape), check.shape_text(y_shape), square))
    end
  end
  return x, y, dtype
end

---@param op string
---@param bool_op? string the op for two bools
---@param least? Dtype
---@return fun(a: Tensor|number, b: Tensor|number): Tensor
local function binary(op, bool_op, least)
  return function(a, b)
    local x, y, dtype = operands(a, b, least)
    return core.binary(dtype == "bool" and bool_op or op, x, y)
  end
end

Tensor.add = binary("add", "or")
Tensor.sub = binary "sub"
Tensor.mul = binary("mul", "and")
Tensor.div = binary("div", nil, "float")
Tensor.atan2 = binary("atan2", nil, "float")
Tensor.arctan2 = Tensor.atan2
Tensor.maximum = binary("maximum", "or")
Tensor.minimum = binary("minimum", "and")
Tensor.eq = binary "equal"
Tensor.lt = binary("less", nil, "int")
Tensor.le = binary("less_equal", nil, "int")

---@param other Tensor|number
---@return Tensor
function Tensor:ne(other)
  return core.unary("not", Tensor.eq(self, other))
end

---@param other Tensor|number
---@return Tensor
function Tensor:gt(other)
  local x, y = operands(self, other, "int")
  return core.binary("less", y, x)
end

---@param other Tensor|number
---@return Tensor
function Tensor:ge(other)
  local x, y = operands(self, other, "int")
  return core.binary("less_equal", y, x)
end

---Has the sign of the dividend, as C's fmod and % do.
---@param other Tensor|number
---@return Tensor
function Tensor:fmod(other)
  local x, y, dtype = operands(self, other, "int")
  if dtype == "float" then
    return core.binary("fmod", x, y)
  end
  local rest = Tensor.remainder(x, y)
  return rest:where(rest:eq(0) | rest:lt(0):eq(x:lt(0)), rest - y)
end

---The quotient of floats comes from their exact remainder: 1 / 0.1 rounds up to 10, but 1 // 0.1 is 9.
---@param x Tensor
---@param y Tensor
---@return Tensor quotient
---@return Tensor remainder
local function divide_floats(x, y)
  local rest = Tensor.fmod(x, y)
  local stays = rest:eq(0) | rest:lt(0):eq(y:lt(0))
  local quotient = ((x - rest) / y):round()
  return quotient:where(stays, quotient - 1):where(y:ne(0), x / y):detach(), rest:where(stays, rest + y)
end

---@param other Tensor|number
---@return Tensor
function Tensor:floor_divide(other)
  local x, y, dtype = operands(self, other, "int")
  return dtype == "int" and core.binary("div", x, y) or (divide_floats(x, y))
end

---Has the sign of the divisor, as Lua's % does.
---@param other Tensor|number
---@return Tensor
function Tensor:remainder(other)
  local x, y, dtype = operands(self, other, "int")
  return dtype == "int" and x - core.binary("div", x, y) * y or select(2, divide_floats(x, y))
end

---@param x Tensor
---@param power integer at least 1
---@return Tensor
local function multiplied(x, power)
  if power == 1 then
    return x
  end
  local half = multiplied(x, power // 2)
  return power % 2 == 0 and half * half or half * half * x
end

---@param exponent Tensor|number
---@return Tensor
function Tensor:pow(exponent)
  local base, power, dtype = operands(self, exponent, "int")
  local whole = type(exponent) == "number" and math.tointeger(exponent)
  if whole == 0 then
    return core.constant(dtype, base:sizes(), 1)
  elseif whole and whole > 0 and (whole <= LARGEST_MULTIPLIED_POWER or dtype == "int") then
    return multiplied(base, whole)
  elseif whole and whole < 0 and whole >= -LARGEST_MULTIPLIED_POWER then
    return multiplied(base:reciprocal(), -whole)
  elseif exponent == 0.5 then
    return base:sqrt()
  elseif exponent == -0.5 then
    return base:rsqrt()
  end
  return core.binary("pow", base:float(), power:float())
end

---@return Tensor
function Tensor:logical_not()
  return core.unary("not", self:bool())
end

---@param other Tensor
---@return Tensor
function Tensor:logical_and(other)
  return Tensor.mul(operand.to(self, "bool"), operand.to(other, "bool"))
end

---@param other Tensor
---@return Tensor
function Tensor:logical_or(other)
  return Tensor.add(operand.to(self, "bool"), operand.to(other, "bool"))
end

---@param other Tensor
---@return Tensor
function Tensor:logical_xor(other)
  return Tensor.ne(operand.to(self, "bool"), operand.to(other, "bool"))
end

---@param op string
---@param least? Dtype
---@return fun(a: Tensor|integer, b: Tensor|integer): Tensor
local function bitwise(op, least)
  return function(a, b)
    local x, y, dtype = operands(a, b, least)
    check.that(dtype ~= "float", NO_BITS)
    return core.binary(op, x, y)
  end
end

Tensor.bitwise_and = bitwise "and"
Tensor.bitwise_or = bitwise "or"
Tensor.bitwise_xor = bitwise "xor"
Tensor.bitwise_left_shift = bitwise("shift_left", "int")
Tensor.bitwise_right_shift = bitwise("shift_right", "int")

---@return Tensor
function Tensor:bitwise_not()
  check.that(core.dtype(self) ~= "float", NO_BITS)
  return core.unary("not", self)
end

---@return Tensor
function Tensor:isnan()
  return self:ne(self)
end

---@return Tensor
function Tensor:isinf()
  return self:abs():eq(math.huge)
end

---@return Tensor
function Tensor:isfinite()
  return self:abs():lt(math.huge)
end

---@param condition Tensor
---@param if_true Tensor|number
---@param if_false Tensor|number
---@return Tensor
function F.where(condition, if_true, if_false)
  condition = operand.tensor(condition)
  local x, y = operands(if_true, if_false)
  return core.select(condition, x, y)
end

---This tensor where the condition holds, and `other` elsewhere.
---@param condition Tensor
---@param other Tensor|number
---@return Tensor
function Tensor:where(condition, other)
  return F.where(condition, self, other)
end

---@param mask Tensor
---@param value Tensor|number
---@return Tensor
function Tensor:masked_fill(mask, value)
  return core.select(core.broadcast(mask, self:sizes()), operand.to(value, self:dtype()), self)
end

---Keeps a NaN. At a bound, the gradient goes to this tensor.
---@param ... Tensor|number|nil|{ min?: Tensor|number, max?: Tensor|number } the least value, then the greatest
---@return Tensor
function Tensor:clamp(...)
  local bounds = keywords({ "min", "max" }, { min = check.NONE, max = check.NONE }, ...)
  local least, most = bounds.min, bounds.max
  check.that(least ~= nil or most ~= nil, "needs a min or a max")
  local limited, inside = self:detach(), nil
  if least ~= nil then
    limited, inside = limited:maximum(least), self:ge(least)
  end
  if most ~= nil then
    limited, inside = limited:minimum(most), inside and inside & self:le(most) or self:le(most)
  end
  return F.where(inside --[[@as Tensor]], self, limited)
end

Tensor.clip = Tensor.clamp

---@param goal Tensor|number
---@param weight Tensor|number
---@return Tensor
function Tensor:lerp(goal, weight)
  return self + (goal - self) * weight
end

local OPERATORS = {
  __idiv = "floor_divide",
  __mod = "remainder",
  __band = "bitwise_and",
  __bor = "bitwise_or",
  __bxor = "bitwise_xor",
  __shl = "bitwise_left_shift",
  __shr = "bitwise_right_shift",
}
for event, name in next, OPERATORS do
  operand.operator(event, name, Tensor[name])
end
for _, name in ipairs { "add", "sub", "mul", "div", "pow" } do
  operand.operator("__" .. name, name, Tensor[name])
end

-- Lua passes the operand of a unary operator twice.
operand.operator("__unm", "neg", function(x, _)
  return Tensor.neg(x)
end)
operand.operator("__bnot", "bitwise_not", function(x, _)
  return Tensor.bitwise_not(x)
end)
