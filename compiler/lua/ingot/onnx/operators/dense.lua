-- Matrix products, attention and normalisation.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"

local F, define, supports = library.F, registry.define, registry.supports

define("MatMul", "weight weight", {}, function(_, a, b)
  supports(a:dtype() == "float", "the type %s", a:dtype())
  return a:matmul(b)
end)

local GEMM = { alpha = 1.0, beta = 1.0, transA = 0, transB = 0, broadcast = 0 }

define("Gemm", "weight weight weight?", GEMM, function(node, a, b, c)
  supports(a:dtype() == "float", "the type %s", a:dtype())
  if a:dim() ~= 2 or b:dim() ~= 2 or a:size(node.transA ~= 0 and 0 or 1) ~= b:size(node.transB ~= 0 and 1 or 0) then
    check.fail("cannot multiply %s with %s", check.shape_text(a:sizes()), check.shape_text(b:sizes()))
  end
  local y = core.contract(a, node.transA ~= 0 and "km" or "mk", b, node.transB ~= 0 and "nk" or "kn", "mn")
  y = node.alpha == 1 and y or y * node.alpha
  return c and node.beta ~= 0 and y + (node.beta == 1 and c or c * node.beta) or y
end)

define("Einsum", "tensor*", { equation = "" }, function(node, x, ...)
  supports(not ... or x:dtype() == "float", "the type %s", x:dtype())
  return F.einsum(node.equation, x, ...)
end)

local ATTENTION = { is_causal = 0, scale = registry.NUMBER, softcap = 0.0, qk_matmul_output_mode = 0 }
ATTENTION.q_num_heads, ATTENTION.kv_num_heads = registry.INTEGER, registry.INTEGER

define("Attention", "tensor tensor tensor tensor?", ATTENTION, function(node, q, k, v, mask)
  supports(node.softcap == 0, "softcap = %s", node.softcap)
  local joined = q:dim() == 3
  local function heads(x, count)
    return joined and x:unflatten(2, { check.size(count, "the number of heads"), -1 }):transpose(1, 2) or x
  end
  q, k, v = heads(q, node.q_num_heads), heads(k, node.kv_num_heads), heads(v, node.kv_num_heads)
  supports(not mask or mask:size(-1) == k:size(-2), "a mask that is shorter than the keys")
  local options = { attn_mask = mask, is_causal = node.is_causal ~= 0, scale = node.scale, enable_gqa = true }
  local y = F.scaled_dot_product_attention(q, k, v, options)
  return joined and y:transpose(1, 2):flatten(2) or y
end)

local BATCH_NORM = { epsilon = 1e-5, momentum = 0.9, training_mode = 0, spatial = 1, is_test = 0 }

define("BatchNormalization", "tensor weight weight state state", BATCH_NORM, function(node, x, weight, bias, mean, var)
  supports(node.training_mode == 0 and node.output_count == 1, "training_mode")
  supports(node.opset >= 7 or node.is_test ~= 0, "is_test = 0")
  supports(node.spatial == 1, "spatial = %d", node.spatial)
  return F.batch_norm(x, mean, var, { weight = weight, bias = bias, eps = node.epsilon })
end)

define("InstanceNormalization", "tensor weight weight", { epsilon = 1e-5 }, function(node, x, weight, bias)
  return F.group_norm(x, x:size(1), weight, bias, node.epsilon)
end)

local GROUP_NORM = { epsilon = 1e-5, num_groups = 0, stash_type = 1 }

define("GroupNormalization", "tensor weight weight", GROUP_NORM, function(node, x, weight, bias)
  supports(node.opset >= 21, "the form before opset 21")
  return F.group_norm(x, node.num_groups, weight, bias, node.epsilon)
end)

---@param x Tensor
---@param axis integer
---@return Shape extents from this axis on
---@return integer[] axes
local function trailing(x, axis)
  local extents, axes = {}, {}
  for later = check.axis(axis, x:dim()), x:dim() - 1 do
    extents[#extents + 1], axes[#axes + 1] = x:size(later), later
  end
  return extents, axes
end

local LAYER_NORM = { axis = -1, epsilon = 1e-5, stash_type = 1 }

define("LayerNormalization", "tensor weight weight?", LAYER_NORM, function(node, x, weight, bias)
  local extents, axes = trailing(x, node.axis)
  local y = F.layer_norm(x, extents, { weight = weight, bias = bias, eps = node.epsilon })
  if node.output_count == 1 then
    return y
  end
  return y, x:mean(axes, { keepdim = true }), (x:var(axes, { keepdim = true, correction = 0 }) + node.epsilon):rsqrt()
end)

define("RMSNormalization", "tensor weight", LAYER_NORM, function(node, x, weight)
  return F.rms_norm(x, (trailing(x, node.axis)), weight, node.epsilon)
end)

define("LpNormalization", "tensor", { axis = -1, p = 2 }, function(node, x)
  local norm = x:norm(node.p, node.axis, { keepdim = true })
  return x / norm:masked_fill(norm:eq(0), 1)
end)
