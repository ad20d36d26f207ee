-- Matrix products and normalisation.
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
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
  if node.opset >= 29 and (a:dim() ~= 2 or b:dim() ~= 2) then
    local y = (node.transA ~= 0 and a:dim() > 1 and a:transpose(-1, -2) or a):matmul(
      node.transB ~= 0 and b:dim() > 1 and b:transpose(-1, -2) or b
    ) * node.alpha
    return c and node.beta ~= 0 and y + c * node.beta or y
  elseif a:dim() ~= 2 or b:dim() ~= 2 or a:size(node.transA ~= 0 and 0 or 1) ~= b:size(node.transB ~= 0 and 1 or 0) then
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

define("GroupedMatMul", "tensor weight tensor weight?", { transB = 0 }, function(node, x, weights, groups, bias)
  local chosen = guard.indices(groups):flatten()
  local matrices = weights:index_select(0, chosen):unflatten(0, groups:sizes())
  local y = core.contract(x, "mk", matrices, node.transB ~= 0 and "msnk" or "mskn", "msn")
  return bias and y + bias:index_select(0, chosen):reshape(y:sizes()) or y
end)

local BATCH_NORM = { epsilon = 1e-5, momentum = 0.9, training_mode = 0, spatial = 1, is_test = 0 }

define("BatchNormalization", "tensor weight weight state state", BATCH_NORM, function(node, x, weight, bias, mean, var)
  supports(node.output_count == 1 or node.opset >= 14, "training before opset 14")
  supports(node.opset >= 7 or node.is_test ~= 0, "is_test = 0")
  supports(node.spatial == 1, "spatial = %d", node.spatial)
  if node.training_mode == 0 then
    return F.batch_norm(x, mean, var, { weight = weight, bias = bias, eps = node.epsilon })
  end
  local channels = x:transpose(0, 1):flatten(1)
  local own_mean, own_var = channels:mean(1), channels:var(1, { correction = 0 })
  local y = F.batch_norm(x, nil, nil, { weight = weight, bias = bias, eps = node.epsilon, training = true })
  return y, own_mean:lerp(mean, node.momentum), own_var:lerp(var, node.momentum)
end)

define("MeanVarianceNormalization", "tensor", { axes = registry.INTEGERS, epsilon = 1e-9 }, function(node, x)
  local axes = node.axes or { 0, 2, 3 }
  return (x - x:mean(axes, { keepdim = true })) / (x:std(axes, { keepdim = true, correction = 0 }) + node.epsilon)
end)

define("LRN", "tensor", { size = 0, alpha = 1e-4, beta = 0.75, bias = 1.0 }, function(node, x)
  -- An even size reaches further toward the last channel, and PyTorch's toward the first.
  local function turned(y)
    return node.size % 2 == 0 and y:flip(1) or y
  end
  return turned(F.local_response_norm(turned(x), node.size, node.alpha, node.beta, node.bias))
end)

define("InstanceNormalization", "tensor weight weight", { epsilon = 1e-5 }, function(node, x, weight, bias)
  return F.group_norm(x, x:size(1), weight, bias, node.epsilon)
end)

local GROUP_NORM = { epsilon = 1e-5, num_groups = 0, stash_type = 1 }

define("GroupNormalization", "tensor weight weight", GROUP_NORM, function(node, x, weight, bias)
  if node.opset < 21 then -- one gain for each group
    local copies = x:size(1) // weight:numel()
    weight, bias = weight:repeat_interleave(copies, 0), bias:repeat_interleave(copies, 0)
  end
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

-- ONNX Runtime had the second name for it first.
for _, name in ipairs { "RMSNormalization", "SimplifiedLayerNormalization" } do
  define(name, "tensor weight", LAYER_NORM, function(node, x, weight)
    return F.rms_norm(x, (trailing(x, node.axis)), weight, node.epsilon)
  end)
end

define("LpNormalization", "tensor", { axis = -1, p = 2 }, function(node, x)
  local norm = x:norm(node.p, node.axis, { keepdim = true })
  return x / norm:masked_fill(norm:eq(0), 1)
end)
