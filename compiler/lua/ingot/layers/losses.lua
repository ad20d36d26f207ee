-- The built-in losses.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local loss = require "ingot.loss"

---@class nn
local nn = library.nn
local F = library.F

---@param output Tensor
---@param target Tensor
---@param shape Shape what the target's must be
local function check_target(output, target, shape)
  if not check.same_shape(target:sizes(), shape) then
    local given, needed = check.shape_text(target:sizes()), check.shape_text(shape)
    check.fail("the target is %s, but an output %s needs %s", given, check.shape_text(output:sizes()), needed)
  end
end

---@param options? { reduction?: string }
---@return Loss
function nn.mse(options)
  options = check.options(options, { reduction = "mean" })
  return loss.new("mse", {
    reduction = options.reduction,
    terms = function(output, target)
      check_target(output, target, output:sizes())
      return (output - target):square()
    end,
  })
end

---Classes are along the last axis.
---@param options? { reduction?: string }
---@return Loss
function nn.cross_entropy(options)
  options = check.options(options, { reduction = "mean" })
  return loss.new("cross_entropy", {
    reduction = options.reduction,
    target = function(row)
      check.that(#row > 0, "the output needs an axis of classes after the batch axis")
      return { dtype = "int", shape = { table.unpack(row, 1, #row - 1) }, classes = row[#row] }
    end,
    terms = function(logits, labels)
      check.that(labels:dtype() == "int", "the target must be class labels, as in nn.int {}")
      check_target(logits, labels, { table.unpack(logits:sizes(), 1, logits:dim() - 1) })
      local classes = logits:size(-1)
      local chosen = F.arange(classes):eq(core.checked(labels, classes):unsqueeze(-1))
      local shifted = logits - logits:detach():amax(-1, { keepdim = true })
      return shifted:exp():sum(-1):log() - F.where(chosen, shifted, 0):sum(-1)
    end,
  })
end
