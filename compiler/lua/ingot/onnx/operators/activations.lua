-- Activations with parameters, and those that are made of several steps.
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"

local F, define, supports = library.F, registry.define, registry.supports

define("LeakyRelu", "tensor", { alpha = 0.01 }, function(node, x)
  return F.leaky_relu(x, node.alpha)
end)

define("PRelu", "tensor weight", {}, function(node, x, slope)
  return node.opset < 7 and F.prelu(x, slope) or F.where(x:gt(0), x, x * slope)
end)

define("ThresholdedRelu", "tensor", { alpha = 1.0 }, function(node, x)
  return F.where(x:gt(node.alpha), x, 0)
end)

define("Elu", "tensor", { alpha = 1.0 }, function(node, x)
  return F.elu(x, node.alpha)
end)

define("Selu", "tensor", { alpha = 1.6732632423543772, gamma = 1.0507009873554805 }, function(node, x)
  return F.elu(x, node.alpha) * node.gamma
end)

define("Celu", "tensor", { alpha = 1.0 }, function(node, x)
  supports(node.alpha > 0, "alpha = %s", node.alpha)
  return F.elu(x / node.alpha) * node.alpha
end)

define("Gelu", "tensor", { approximate = "none" }, function(node, x)
  return F.gelu(x, { approximate = node.approximate })
end)

define("HardSigmoid", "tensor", { alpha = 0.2, beta = 0.5 }, function(node, x)
  return (x * node.alpha + node.beta):clamp(0, 1)
end)

define("HardSwish", "tensor", {}, function(_, x)
  return x * (x * (1 / 6) + 0.5):clamp(0, 1)
end)

define("Swish", "tensor", { alpha = 1.0 }, function(node, x)
  return x * (x * node.alpha):sigmoid()
end)

define("SwiGLU", "tensor tensor", { alpha = 1.0 }, function(node, gate, x)
  return gate * (gate * node.alpha):sigmoid() * x
end)

define("GeGLU", "tensor tensor", { approximate = "none" }, function(node, gate, x)
  return F.gelu(gate, { approximate = node.approximate }) * x
end)

define("Shrink", "tensor", { bias = 0.0, lambd = 0.5 }, function(node, x)
  return F.where(x:gt(node.lambd), x - node.bias, F.where(x:lt(-node.lambd), x + node.bias, 0)):to(x:dtype())
end)

define("Softplus", "tensor", {}, function(_, x)
  return F.softplus(x)
end)

define("Mish", "tensor", {}, function(_, x)
  return x * F.softplus(x):tanh()
end)

define("Softsign", "tensor", {}, function(_, x)
  return x / (x:abs() + 1)
end)
