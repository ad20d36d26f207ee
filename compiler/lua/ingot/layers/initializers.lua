-- nn.init: each function returns an initialiser, which makes a tensor from a shape.
local check = require "ingot.check"
local library = require "ingot.library"

---@class nn.init
local init = library.nn.init
local F = library.F

---@param value number
---@return Initializer
function init.constant(value)
  check.number(value, "the value")
  return function(shape)
    return F.full(shape, value + 0.0)
  end
end

---@param a? number the lower bound, by default 0
---@param b? number the upper bound, by default 1
---@return Initializer
function init.uniform(a, b)
  a = check.number(a or 0, "a")
  b = check.number(b or 1, "b", a)
  return function(shape)
    return F.rand(shape) * (b - a) + a
  end
end
