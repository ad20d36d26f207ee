-- Inverse trigonometric and hyperbolic functions. The formulas keep their precision near 0 and 1 and do not overflow
-- before their results do. Differentiating them would lose both, so most come with their derivative.
local core = require "ingot.core"
local library = require "ingot.library"

---@class Tensor
local Tensor = library.Tensor
local F = library.F

---From here on, float32 cannot tell x^2 + 1 or x^2 - 1 from x^2.
local LARGE = 2 ^ 24

---@param formula fun(x: Tensor): Tensor
---@param derivative fun(x: Tensor): Tensor
---@return fun(x: Tensor): Tensor
local function with_derivative(formula, derivative)
  local function rule(gradient, _, x)
    return gradient * derivative(x)
  end
  return function(x)
    x = x:float()
    return core.custom(formula(x), { x }, rule)
  end
end

---@param x Tensor
---@return Tensor
local function one_minus_square(x)
  return (1 - x) * (1 + x)
end

---log(1 + excess), where 1 + excess is about twice `x` if that is large.
---@param x Tensor
---@param excess Tensor
---@return Tensor
local function log_of_sum(x, excess)
  local is_large = x:gt(LARGE)
  return x:where(is_large, excess):log1p() + F.where(is_large, math.log(2), 0.0)
end

---@return Tensor
function Tensor:atan()
  return self:atan2(1)
end

Tensor.asin = with_derivative(function(x)
  return x:atan2(one_minus_square(x):sqrt())
end, function(x)
  return one_minus_square(x):rsqrt()
end)

Tensor.acos = with_derivative(function(x)
  return one_minus_square(x):sqrt():atan2(x)
end, function(x)
  return -one_minus_square(x):rsqrt()
end)

Tensor.cosh = with_derivative(function(x)
  local root = (x:abs() * 0.5):exp()
  local half = root * 0.5 * root
  return half + 0.25 / half
end, function(x)
  return x:sinh()
end)

Tensor.sinh = with_derivative(function(x)
  return x:tanh() * x:cosh()
end, Tensor.cosh)

Tensor.asinh = with_derivative(function(x)
  local size, square = x:abs(), x * x
  local angle = log_of_sum(size, size + square / (1 + (square + 1):sqrt()))
  return F.where(x:gt(0), angle, F.where(x:lt(0), -angle, x))
end, function(x)
  return (x * x + 1):rsqrt()
end)

Tensor.acosh = with_derivative(function(x)
  return log_of_sum(x, (x - 1) + (x - 1):sqrt() * (x + 1):sqrt())
end, function(x)
  return ((x:abs() - 1) * (x:abs() + 1)):rsqrt()
end)

Tensor.atanh = with_derivative(function(x)
  return (x:log1p() - (-x):log1p()) * 0.5
end, function(x)
  return 1 / one_minus_square(x)
end)

for _, name in ipairs { "asin", "acos", "atan", "asinh", "acosh", "atanh" } do
  Tensor["arc" .. name:sub(2)] = Tensor[name]
end
