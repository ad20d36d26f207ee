-- What ONNX Runtime's optimizer makes of products, activations and norms.
local check = require "ingot.check"
local guard = require "ingot.onnx.guard"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, supports = library.F, registry.supports

require "ingot.onnx.operators.convolution"

---@param name string
---@param ... any as for `registry.define`
local function define(name, ...)
  registry.define("com.microsoft." .. name, ...)
end

define("Gelu", "tensor", {}, function(_, x)
  return F.gelu(x)
end)

define("BiasGelu", "tensor weight", {}, function(_, x, bias)
  return F.gelu(x + bias)
end)

define("FastGelu", "tensor weight?", {}, function(_, x, bias)
  return F.gelu(bias and x + bias or x, { approximate = "tanh" })
end)

define("QuickGelu", "tensor", { alpha = 1.702 }, function(node, x)
  return x * (x * node.alpha):sigmoid()
end)

define(
  "FusedMatMul",
  "weight weight",
  { alpha = 1.0, transA = 0, transB = 0, transBatchA = 0, transBatchB = 0 },
  function(node, a, b)
    local function turned(x, moves_first, transposes)
      x = moves_first ~= 0 and x:movedim(0, -2) or x
      return transposes ~= 0 and x:dim() > 1 and x:transpose(-1, -2) or x
    end
    return turned(a, node.transBatchA, node.transA):matmul(turned(b, node.transBatchB, node.transB)) * node.alpha
  end
)

---@param name string
---@param x Tensor
---@param first number?
---@param second number?
---@return Tensor
local function activated(name, x, first, second)
  local operator = registry.operators[name]
  supports(operator and operator.required == 1 and not operator.repeats, "activation = %s", check.show(name))
  return values.tensor(
    registry.call(name, { alpha = first, beta = second, gamma = second, min = first, max = second }, x)
  )
end

local GEMM = { alpha = 1.0, beta = 1.0, transA = 0, transB = 0, activation = "Identity" }
GEMM.activation_alpha, GEMM.activation_beta, GEMM.activation_gamma = registry.NUMBER, registry.NUMBER, registry.NUMBER

define("FusedGemm", "weight weight weight?", GEMM, function(node, ...)
  local y = registry.operators.Gemm.run(node, ...)
  return activated(node.activation, y, node.activation_alpha, node.activation_beta or node.activation_gamma)
end)

local CONV = { activation = "Identity", activation_params = registry.NUMBERS }
for name, default in pairs(registry.operators.Conv.attributes) do
  CONV[name] = default
end

define("FusedConv", "tensor weight weight? tensor?", CONV, function(node, x, weight, bias, skip)
  local y = registry.operators.Conv.run(node, x, weight, bias)
  return activated(node.activation, skip and y + skip or y, table.unpack(node.activation_params or {}))
end)

define(
  "SkipLayerNormalization",
  "tensor tensor weight weight? weight?",
  { epsilon = 1e-12 },
  function(node, x, skip, gain, shift, bias)
    local sum = bias and x + skip + bias or x + skip
    return F.layer_norm(sum, { weight = gain, bias = shift, eps = node.epsilon }), false, false, sum
  end
)

define(
  "SkipSimplifiedLayerNormalization",
  "tensor tensor weight weight?",
  { epsilon = 1e-12 },
  function(node, x, skip, gain, bias)
    local sum = bias and x + skip + bias or x + skip
    return F.rms_norm(sum, { weight = gain, eps = node.epsilon }), false, false, sum
  end
)

local EMBEDDING = "tensor tensor? weight weight weight? weight weight tensor? tensor?"

define(
  "EmbedLayerNormalization",
  EMBEDDING,
  { epsilon = 1e-12, mask_index_type = 1 },
  function(node, ids, segments, ...)
    local words, places, kinds, gain, shift, mask, positions = ...
    local sum = F.embedding(guard.indices(ids), words)
      + (positions and F.embedding(guard.indices(positions), places) or places:narrow(0, 0, ids:size(1)))
    sum = segments and kinds and sum + F.embedding(guard.indices(segments), kinds) or sum
    local lengths = mask and mask:eq(1):sum(1) or F.zeros({ ids:size(0) }, { dtype = "int" })
    return F.layer_norm(sum, { weight = gain, bias = shift, eps = node.epsilon }), lengths, sum
  end
)

local PACKED = { K = 0, N = 0, bits = 4, block_size = 0, accuracy_level = 0 }

define(
  "MatMulNBits",
  "tensor fixed fixed fixed? fixed? weight?",
  PACKED,
  function(node, x, packed, scales, zeros, order, bias)
    supports(not order, "g_idx")
    local per_byte = registry.choose(node, "bits", { [2] = 4, [4] = 2, [8] = 1 })
    local count, block = check.size(node.N, "N"), check.size(node.block_size, "block_size")
    local function unpacked(bytes)
      return (
        values.tensor(bytes):reshape(count, -1, 1):int()
        >> F.arange(per_byte) * node.bits & (1 << node.bits)
        - 1
      ):flatten(1)
    end
    scales = values.tensor(scales):reshape(count, -1, 1)
    local zero = zeros and (zeros:dtype() == "int" and unpacked(zeros) or values.tensor(zeros):reshape(count, -1))
    zero = zero and zero:narrow(1, 0, scales:size(1)):unsqueeze(-1) or 1 << node.bits - 1
    local weight = ((unpacked(packed):unflatten(1, { -1, block }) - zero) * scales):flatten(1):narrow(1, 0, node.K)
    return F.linear(x, weight, bias)
  end
)

---@param a Tensor
---@param b Value
---@param a_scale Value
---@param b_scale Value
---@param a_zero Value?
---@param b_zero Value?
---@param bias Tensor?
---@return Tensor
local function scaled_product(a, b, a_scale, b_scale, a_zero, b_zero, bias)
  local y = registry.call("MatMulInteger", {}, a, b, a_zero, b_zero):float()
    * (values.tensor(a_scale) * values.tensor(b_scale))
  return bias and y + bias or y
end

define("MatMulIntegerToFloat", "tensor fixed fixed fixed fixed? fixed? weight?", {}, function(_, ...)
  return scaled_product(...)
end)

define("DynamicQuantizeMatMul", "tensor fixed fixed fixed? weight?", {}, function(_, x, b, b_scale, b_zero, bias)
  local a, a_scale, a_zero = registry.call("DynamicQuantizeLinear", {}, x)
  return scaled_product(a, b, a_scale, b_scale, a_zero, b_zero, bias)
end)
