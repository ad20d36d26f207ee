-- Random numbers. They follow the model's seed, and not a node's own, so they are not those of another runtime.
local check = require "ingot.check"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, registry.define, registry.supports

---A probe would take the count of the draws for a row's place.
---@param node Attributes
---@param draw fun(shape: Shape): Tensor
---@param shape Shape
---@return Tensor
local function drawn(node, draw, shape)
  return (node.runner.is_probe and F.zeros or draw)(shape)
end

---@param node Attributes
---@param x Tensor
---@return Tensor
local function typed(node, x)
  local dtype = node.dtype and values.supported_type(node.dtype) or "float"
  return x:to(dtype == "double" and "float" or dtype --[[@as Dtype]])
end

for _, suffix in ipairs { "", "Like" } do
  local function define_random(name, attributes, run)
    attributes.dtype, attributes.seed = registry.INTEGER, registry.NUMBER
    attributes.shape = suffix == "" and registry.INTEGERS or nil
    define(name .. suffix, suffix == "" and "" or "value", attributes, function(node, x)
      return typed(node, run(node, x and x:sizes() or node.shape or {}))
    end)
  end
  define_random("RandomNormal", { mean = 0.0, scale = 1.0 }, function(node, shape)
    return drawn(node, F.randn, shape) * node.scale + node.mean
  end)
  define_random("RandomUniform", { low = 0.0, high = 1.0 }, function(node, shape)
    return drawn(node, F.rand, shape) * (node.high - node.low) + node.low
  end)
end

define("Bernoulli", "tensor", { dtype = registry.INTEGER, seed = registry.NUMBER }, function(node, chances)
  return typed(node, drawn(node, F.rand, chances:sizes()):lt(chances))
end)

define("Multinomial", "tensor", { dtype = 6, sample_size = 1, seed = registry.NUMBER }, function(node, logits)
  check.that(logits:dim() == 2, "needs [batch, classes], but got %s", check.shape_text(logits:sizes()))
  if node.runner.is_probe then
    return logits:argmax(1, { keepdim = true }):expand(-1, check.size(node.sample_size, "sample_size"))
  end
  return logits:softmax(1):multinomial(node.sample_size, true)
end)

local DROPOUT = { ratio = 0.5, is_test = 0, seed = 0 }

define("Dropout", "tensor value? numbers?", DROPOUT, function(node, x, ratio, training)
  supports(node.opset >= 7 or node.is_test ~= 0, "is_test = 0")
  if not training or training[1] == 0 then
    return x, node.opset >= 10 and F.ones_like(x, { dtype = "bool" }) or nil
  end
  ratio = ratio and values.tensor(ratio) or node.ratio
  local is_kept = drawn(node, F.rand, x:sizes()):ge(ratio)
  return (x / (1 - ratio)):where(is_kept, 0), is_kept
end)
