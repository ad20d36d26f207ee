-- Dropout, of elements or of whole channels. It does nothing outside a training step.
local check = require "ingot.check"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@param x Tensor
---@param shape Shape of the mask, which broadcasts over `x`
---@param ... any p, training
---@return Tensor
local function drop(x, shape, ...)
  local options = keywords({ "p", "training" }, { p = 0.5, training = true }, ...)
  local p = check.number(options.p, "p", 0, 1)
  if p == 0 or not options.training or not scope.training() then
    return x
  end
  return x * F.where(F.rand(shape):ge(p), p < 1 and 1 / (1 - p) or 0.0, 0.0)
end

---@param x Tensor
---@param ... any p, training
---@return Tensor
function F.dropout(x, ...)
  x = operand.tensor(x)
  return drop(x, x:sizes(), ...)
end

---@param x Tensor [batch, channels, height, width]
---@param ... any p, training
---@return Tensor
function F.dropout2d(x, ...)
  x = operand.tensor(x)
  check.that(x:dim() == 4, "needs [batch, channels, height, width], but got %s", check.shape_text(x:sizes()))
  return drop(x, { x:size(0), x:size(1), 1, 1 }, ...)
end

---@param kind string
---@return fun(p?: number|{ p: number }): Module
local function layer(kind)
  return function(...)
    local p = check.number(keywords({ "p" }, { p = 0.5 }, ...).p, "p", 0, 1)
    return module.stateless(kind, function(x)
      return F[kind](x, p)
    end)
  end
end

nn.dropout = layer "dropout"
nn.dropout2d = layer "dropout2d"
