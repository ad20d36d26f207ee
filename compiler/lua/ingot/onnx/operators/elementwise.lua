-- Arithmetic, comparisons, casts and plain functions. Those that shape arithmetic uses have a formula for numbers too.
local check = require "ingot.check"
local integers = require "ingot.onnx.integers"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, Tensor, define, supports = library.F, library.Tensor, registry.define, registry.supports

local PLAIN = [[Erf Exp Expm1 Log Log1p Sigmoid Relu Round IsNaN Sin Cos Tan Sinh Cosh Tanh Asin Acos Atan Asinh Acosh
  Atanh]]

for name in PLAIN:gmatch "%S+" do
  define(name, "tensor", {}, function(_, x)
    return Tensor[name:lower()](x)
  end)
end

define("Sign", "tensor", {}, function(_, x)
  return x:dtype() == "float" and x:detach():where(x:isnan(), x:sign()) or x:sign()
end)

---@param name string
---@param on_tensors fun(x: Tensor): Tensor
---@param on_numbers fun(x: number): number|boolean
local function unary(name, on_tensors, on_numbers)
  define(name, "value", {}, function(_, x)
    return values.map(x:dtype(), on_tensors, on_numbers, x)
  end)
end

unary("Abs", Tensor.abs, math.abs)
unary("Floor", Tensor.floor, function(x)
  return x // 1
end)
unary("Ceil", Tensor.ceil, function(x)
  return -(-x // 1)
end)
unary("Sqrt", Tensor.sqrt, math.sqrt)
unary("Neg", Tensor.neg, function(x)
  return -x
end)
unary("Reciprocal", Tensor.reciprocal, function(x)
  return 1 / x
end)
unary("BitwiseNot", Tensor.bitwise_not, function(x)
  return -1 - x
end)
unary("Not", Tensor.logical_not, function(x)
  return x == 0
end)

---@param on_tensors fun(a: Tensor, b: Tensor): Tensor
---@param on_numbers fun(a: number, b: number): number|boolean
---@param a Value
---@param b Value
---@param dtype? Dtype of the result, if not the operands'
---@return Value
local function combine(on_tensors, on_numbers, a, b, dtype)
  check.that(values.held_as(a) == values.held_as(b), "the inputs differ in type: %s and %s", a:dtype(), b:dtype())
  return values.map(dtype or a:dtype(), on_tensors, on_numbers, a, b)
end

---Rounds a quotient of integers toward zero.
---@param a Tensor
---@param b Tensor
---@return Tensor
local function divide(a, b)
  if a:dtype() ~= "int" then
    return a / b
  end
  local below = a // b
  return below + (below:lt(0) & (below * b):ne(a)):int()
end

---@param a number
---@param b number
---@return number
local function divide_numbers(a, b)
  if math.type(a) == "float" then
    return a / b
  end
  check.that(b ~= 0, "divides an integer by zero")
  return (a - math.fmod(a, b)) // b
end

-- stylua: ignore
local BINARY = {
  Add = { Tensor.add, function(a, b) return a + b end },
  Sub = { Tensor.sub, function(a, b) return a - b end },
  Mul = { Tensor.mul, function(a, b) return a * b end },
  Div = { divide, divide_numbers },
  Equal = { Tensor.eq, function(a, b) return a == b end, "bool" },
  Less = { Tensor.lt, function(a, b) return a < b end, "bool" },
  LessOrEqual = { Tensor.le, function(a, b) return a <= b end, "bool" },
  Greater = { Tensor.gt, function(a, b) return a > b end, "bool" },
  GreaterOrEqual = { Tensor.ge, function(a, b) return a >= b end, "bool" },
  And = { Tensor.logical_and, math.min },
  Or = { Tensor.logical_or, math.max },
  BitwiseAnd = { Tensor.bitwise_and, function(a, b) return a & b end },
  BitwiseOr = { Tensor.bitwise_or, function(a, b) return a | b end },
  BitwiseXor = { Tensor.bitwise_xor, function(a, b) return a ~ b end },
  Xor = { Tensor.logical_xor, function(a, b) return a ~= b end },
}

local LEGACY = { broadcast = 0, axis = registry.INTEGER }

for name, row in pairs(BINARY) do
  define(name, name == "Add" and "addend addend" or "value value", LEGACY, function(node, a, b)
    local shape = b:sizes()
    for _, x in ipairs(name == "And" and a:numel() == 1 and check.same_shape(a:sizes(), shape) and { a, b } or {}) do
      if values.is_known(x) and values.number(x) == 0 then
        return x -- a counter that ends a loop, whatever the data
      end
    end
    for _ = node.axis and values.axis(node.axis, a:dim()) + #shape or a:dim(), a:dim() - 1 do
      table.insert(shape, 1) -- before opset 7, `axis` is where the second operand lines up
    end
    return combine(row[1], row[2], a, node.axis and b:reshape(shape) or b, row[3])
  end)
end

define("BitShift", "tensor tensor", { direction = "" }, function(node, x, places)
  supports(values.storage(x) == "uint8", "a type other than uint8")
  places = places:minimum(8)
  return registry.choose(node, "direction", { LEFT = true, RIGHT = false }) and x << places or x >> places
end)

---@param choose fun(a: number, b: number): number
---@return fun(a: number, b: number): number
local function keeping_nan(choose)
  return function(a, b)
    return b ~= b and b or choose(a, b)
  end
end

local VARIADIC = {
  Sum = BINARY.Add,
  Mean = BINARY.Add,
  Max = { Tensor.maximum, keeping_nan(math.max) },
  Min = { Tensor.minimum, keeping_nan(math.min) },
}

for name, row in pairs(VARIADIC) do
  define(name, "value*", {}, function(_, result, ...)
    for _, x in ipairs { ... } do
      result = combine(row[1], row[2], result, x)
    end
    return name == "Mean" and values.tensor(result) / (select("#", ...) + 1) or result
  end)
end

define("Mod", "value value", { fmod = 0 }, function(node, a, b)
  return combine(function(x, y)
    return node.fmod == 0 and x % y or x:fmod(y)
  end, function(x, y)
    check.that(y ~= 0 or math.type(y) == "float", "divides an integer by zero")
    return node.fmod == 0 and x % y or math.fmod(x, y)
  end, a, b)
end)

---By squaring. A negative power of a whole number rounds toward zero.
---@param base Tensor
---@param exponent Tensor of ints
---@return Tensor
local function whole_power(base, exponent)
  local result, square = F.ones_like(base), base
  for bit = 0, 4 do
    result, square = result * square:where((exponent:abs() & 1 << bit):ne(0), 1), square * square
  end
  return result:masked_fill(exponent:lt(0) & base:abs():ne(1) | base:eq(0) & exponent:ne(0), 0)
end

define("Pow", "value value", { broadcast = 0 }, function(_, base, exponent)
  local power = values.number(exponent)
  local whole = power and power >= 0 and math.tointeger(power)
  return values.map(base:dtype(), function(x, y)
    x = x:expand(values.broadcast_shape(x:sizes(), y:sizes()))
    if x:dtype() ~= "int" or whole then
      return x:pow(whole or power or y)
    end
    return y:dtype() == "int" and whole_power(x, y)
      or whole_power(x, y:int()):where(y:floor():eq(y), x:float():pow(y):int())
  end, function(x, y)
    return x ^ y
  end, base, exponent)
end)

define("Where", "value value value", {}, function(_, condition, if_true, if_false)
  return values.map(if_true:dtype(), F.where, function(chosen, a, b)
    return chosen ~= 0 and a or b
  end, condition, if_true, if_false)
end)

local INT64 = 7
local HALVES = { [10] = "f16", [16] = "bf16" }

-- For the result of a cast to 64 bits, which may not fit its 32, the same numbers in the type that they came from.
---@type table<Tensor, Tensor>
local originals = setmetatable({}, { __mode = "k" })

---@param x Tensor
---@param dtype Dtype|"double"
---@param is_int64 boolean
---@return Tensor
local function cast_tensor(x, dtype, is_int64)
  x = originals[x] or x
  local result, original
  if is_int64 and x:dtype() == "float" then
    result, original = integers.from_floats(x)
  else
    result = x:to(dtype == "double" and "float" or dtype --[[@as Dtype]])
    original = dtype == "double" and x:dtype() == "int" and x or nil
  end
  originals[result] = original
  return result
end

---@param x Value
---@param dtype Dtype|"double"
---@param is_int64 boolean
---@return Value
local function cast(x, dtype, is_int64)
  return values.map(dtype, function(tensor)
    return cast_tensor(tensor, dtype, is_int64)
  end, function(number)
    return number
  end, x)
end

-- The options are for 8-bit floats.
define("Cast", "value", { to = 0, saturate = 1, round_mode = "up" }, function(node, x)
  local y = cast(x, values.supported_type(node.to), node.to == INT64)
  local rounds = HALVES[node.to] and not (node.step and node.step.is_early) and y:numel() > 0
  return rounds and values.tensor(y):to(HALVES[node.to]) or y
end)

define("CastLike", "value value", { saturate = 1, round_mode = "up" }, function(_, x, other)
  return cast(x, other:dtype(), other:dtype() == "int")
end)

define("IsInf", "tensor", { detect_negative = 1, detect_positive = 1 }, function(node, x)
  local never = F.zeros_like(x, { dtype = "bool" })
  local above = node.detect_positive ~= 0 and x:eq(math.huge) or never
  return above:logical_or(node.detect_negative ~= 0 and x:eq(-math.huge) or never)
end)

---An int64 bound beyond 32 bits limits nothing.
---@param bound Value?
---@return Tensor|number|nil
local function clip_bound(bound)
  local number = bound and values.number(bound)
  if math.type(number) == "integer" then
    return math.max(-0x80000000, math.min(number --[[@as integer]], 0x7fffffff))
  end
  return number or bound and values.tensor(bound)
end

define("Clip", "tensor value? value?", { min = registry.NUMBER, max = registry.NUMBER }, function(node, x, min, max)
  min, max = clip_bound(min) or node.min, clip_bound(max) or node.max
  return (min or max) and x:clamp(min, max) or x
end)
