-- The two losses. Their classes are on axis 1, where the library's are on the last.
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"

local F, define = library.F, registry.define

local LOSS = { reduction = "mean", ignore_index = registry.INTEGER }

---@param node Attributes
---@param log_chances Tensor
---@param labels Tensor
---@param weight Tensor?
---@return Tensor
local function negative_log_likelihood(node, log_chances, labels, weight)
  local options = { weight = weight, reduction = node.reduction, ignore_index = node.ignore_index or -0x80000000 }
  return F.nll_loss(log_chances:movedim(1, -1), labels, options)
end

define("NegativeLogLikelihoodLoss", "tensor tensor tensor?", LOSS, negative_log_likelihood)

define("SoftmaxCrossEntropyLoss", "tensor tensor tensor?", LOSS, function(node, scores, labels, weight)
  local log_chances = registry.call("LogSoftmax", { axis = 1 }, scores)
  return negative_log_likelihood(node, log_chances, labels, weight), log_chances
end)
