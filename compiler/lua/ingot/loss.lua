-- Built-in losses. Each keeps its numerator and denominator apart, so that shares of a batch combine exactly.
local check = require "ingot.check"
local core = require "ingot.core"
local operand = require "ingot.operand"

---One row of an input, a target or an output.
---@class Field
---@field dtype Dtype
---@field shape Shape without the batch axis
---@field classes? integer for class labels, how many there are

---`terms` gives the unreduced loss, and what a mean divides their sum by (by default their count).
---@class LossDefinition
---@field terms fun(output: Tensor, target: Tensor): Tensor, (Tensor|number)?
---@field reduction? "mean"|"sum"|"none"
---@field target? fun(row: Shape): Field the target that an output row implies; by default floats of the same shape
---@field metrics? fun(output: Tensor, target: Tensor): table<string, Tensor>

---@class Loss: LossDefinition
---@field kind string
---@field place Place
---@overload fun(output: Tensor, target: Tensor): Tensor

local metatable = { __name = "loss" }

local loss = {}

---@param kind string
---@param definition LossDefinition
---@return Loss
function loss.new(kind, definition)
  local self = definition --[[@as Loss]]
  self.kind, self.place = kind, core.place()
  self.reduction = check.choice(self.reduction or "mean", "reduction", { "mean", "sum", "none" })
  return setmetatable(self, metatable)
end

---@param value any
---@return boolean
function loss.is(value)
  return getmetatable(value) == metatable
end

---@param self Loss
---@param output Tensor
---@param target Tensor
---@return Tensor numerator
---@return (Tensor|number)? denominator nil unless the reduction is a mean
function loss.fraction(self, output, target)
  local terms, denominator = self.terms(operand.tensor(output), operand.tensor(target))
  if self.reduction == "none" then
    return terms
  end
  return terms:sum(), self.reduction == "mean" and (denominator or terms:numel()) or nil
end

metatable.__call = core.entry("loss", function(self, output, target)
  local numerator, denominator = loss.fraction(self, output, target)
  return denominator and numerator / denominator or numerator
end)

return loss
