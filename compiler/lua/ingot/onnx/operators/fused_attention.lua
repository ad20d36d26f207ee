-- ONNX Runtime's operators of attention.
local attention = require "ingot.onnx.attention"
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, supports = library.F, registry.supports

---@param name string
---@param ... any as for `registry.define`
local function define(name, ...)
  registry.define("com.microsoft." .. name, ...)
end

---What is added to the scores for a mask of ints: each row's length, or its end and its start, or 1 for each key.
---@param node Attributes
---@param mask Tensor
---@param k Tensor
---@return Tensor
local function mask_bias(node, mask, k)
  local rows, keys, is_seen = k:size(0), F.arange(k:size(2)), mask:ne(0)
  supports(
    mask:dim() <= 3 and (mask:dim() > 1 or mask:size(0) <= 2 * rows),
    "a mask of %s",
    check.shape_text(mask:sizes())
  )
  if mask:dim() == 1 then
    local ends, starts = mask:unsqueeze(1):split(rows)
    is_seen = starts and keys:lt(ends) & keys:ge(starts) or keys:lt(ends)
  end
  return F.where(is_seen:reshape(rows, 1, -1, k:size(2)), 0.0, node.mask_filter_value)
end

---@param node Attributes
---@param q Tensor
---@param k Tensor with any past
---@param v Tensor
---@param mask Tensor?
---@param bias Tensor?
---@return Tensor
local function attend(node, q, k, v, mask, bias)
  local how = { masks = { bias }, offset = k:size(2) - q:size(2), ahead = node.unidirectional ~= 0 and 0 or nil }
  how.scale, how.masks[#how.masks + 1] = node.scale ~= 0 and node.scale or nil, mask and mask_bias(node, mask, k)
  return attention.joined((attention.attend(q, k, v, how)))
end

---@param node Attributes
---@param projected Tensor the queries, keys and values side by side
---@param mask Tensor?
---@param past Value?
---@param bias Tensor?
---@return Tensor output
---@return Tensor|false present
local function attend_projected(node, projected, mask, past, bias)
  registry.choose(node, "do_rotary", { [0] = true })
  registry.choose(node, "past_present_share_buffer", { [0] = true })
  local parts = { projected:split(node.qkv_hidden_sizes or projected:size(-1) // 3, -1) }
  check.that(#parts == 3, "the weights do not give queries, keys and values")
  for index, part in ipairs(parts) do
    parts[index] = attention.heads(part, node.num_heads)
    if index > 1 and past and past:numel() > 0 then
      parts[index] = attention.after(values.tensor(past):select(0, index - 2), parts[index])
    end
  end
  local q, k, v = table.unpack(parts)
  return attend(node, q, k, v, mask, bias), registry.is_needed(node, 2) and F.stack { k, v }
end

local PROJECTING = { num_heads = 0, unidirectional = 0, scale = 0.0, mask_filter_value = -10000.0, do_rotary = 0 }
PROJECTING.past_present_share_buffer, PROJECTING.rotary_embedding_dim, PROJECTING.qkv_hidden_sizes =
  0, 0, registry.INTEGERS

define("Attention", "tensor weight weight? tensor? value? tensor?", PROJECTING, function(node, x, weight, bias, ...)
  return attend_projected(node, bias and x:matmul(weight) + bias or x:matmul(weight), ...)
end)

define(
  "QAttention",
  "tensor fixed weight fixed fixed tensor? fixed? fixed? value?",
  PROJECTING,
  function(node, x, weight, bias, ...)
    local x_scale, weight_scale, mask, x_zero, weight_zero, past = ...
    local projected = registry.call(
      "com.microsoft.MatMulIntegerToFloat",
      {},
      x,
      weight,
      x_scale,
      weight_scale,
      x_zero,
      weight_zero,
      bias
    )
    return attend_projected(node, projected, mask, past)
  end
)

local HEADS = { num_heads = 0, unidirectional = 0, scale = 0.0, mask_filter_value = -10000.0 }

define(
  "MultiHeadAttention",
  "tensor tensor tensor weight? tensor? tensor? value? value?",
  HEADS,
  function(node, q, k, v, bias, ...)
    local mask, score_bias, past_keys, past_values = ...
    supports(q:dim() == 3, "packed queries, keys and values")
    if bias and k:dim() == 3 then
      local q_bias, k_bias, v_bias = bias:split { q:size(2), k:size(2), v:size(2) }
      q, k, v = q + q_bias, k + k_bias, v + v_bias
    elseif bias then -- keys and values that are already in heads have theirs
      q = q + bias:narrow(0, 0, q:size(2))
    end
    k = attention.after(past_keys, attention.heads(k, node.num_heads))
    v = attention.after(past_values, attention.heads(v, node.num_heads))
    return attend(node, attention.heads(q, node.num_heads), k, v, mask, score_bias), k, v
  end
)

local ROTARY = { interleaved = 0, num_heads = 0, rotary_embedding_dim = 0, scale = 1.0, is_packed_batching = 0 }

define("RotaryEmbedding", "tensor tensor state state", ROTARY, function(node, x, positions, cos, sin)
  registry.choose(node, "is_packed_batching", { [0] = true })
  local heads = node.num_heads > 0 and node.num_heads or x:size(-1) // (2 * cos:size(1))
  local size = node.rotary_embedding_dim > 0 and node.rotary_embedding_dim or 2 * cos:size(1)
  positions = positions:numel() == 1 and positions:reshape(1, 1) + F.arange(x:size(-2)) or positions
  local attributes = { interleaved = node.interleaved, num_heads = heads, rotary_embedding_dim = size }
  return registry.call("RotaryEmbedding", attributes, x, cos, sin, positions)
end)

---A cache of `total` steps, or of its own if it has more, with each row's new steps at its own start.
---@param past Value?
---@param x Tensor
---@param starts Tensor [batch, 1, 1, 1]
---@param total integer
---@return Tensor
local function written(past, x, starts, total)
  local steps = F.arange(math.max(total, past and past:size(2) or 0)):unsqueeze(1) - starts
  local fresh = core.gather(x, steps:clamp(0, x:size(2) - 1), 2)
  local kept = past and past:numel() > 0 and values.tensor(past)
  local old = kept and core.pad(kept, 2, 0, fresh:size(2) - kept:size(2), 1, 0):where(steps:lt(0), 0) or 0
  return fresh:where(steps:ge(0) & steps:lt(x:size(2)), old)
end

local GROUPS = { num_heads = 0, kv_num_heads = 0, scale = 0.0, softcap = 0.0, local_window_size = -1, do_rotary = 0 }
GROUPS.rotary_interleaved, GROUPS.smooth_softmax, GROUPS.qk_output = 0, 0, 0
local GROUPED = "tensor tensor? tensor? value? value? tensor integers state? state? tensor? tensor?"

define("GroupQueryAttention", GROUPED, GROUPS, function(node, q, k, v, past_keys, past_values, lasts, totals, ...)
  local cos, sin, positions, bias = ...
  supports(node.smooth_softmax <= 0, "smooth_softmax")
  if not k then
    local size = q:size(2) // check.size(node.num_heads + 2 * node.kv_num_heads, "the number of heads")
    q, k, v = q:split({ node.num_heads * size, node.kv_num_heads * size, node.kv_num_heads * size }, 2)
  end
  q, k, v =
    attention.heads(q, node.num_heads), attention.heads(k, node.kv_num_heads), attention.heads(v, node.kv_num_heads)
  local steps, total = q:size(2), check.size(totals[1], "total_sequence_length")
  local lengths = lasts:reshape(-1, 1, 1, 1) + 1
  local starts = steps == total and F.zeros_like(lengths) or core.checked(guard.indices(lengths - steps), total)
  if node.do_rotary ~= 0 then
    check.that(cos and sin, "do_rotary needs the two caches of angles")
    positions = guard.indices(positions or starts:reshape(-1, 1) + F.arange(steps))
    cos, sin = F.embedding(positions, cos), F.embedding(positions, sin)
    q, k =
      attention.rotated(q, cos, sin, node.rotary_interleaved ~= 0),
      attention.rotated(k, cos, sin, node.rotary_interleaved ~= 0)
  end
  k, v = written(past_keys, k, starts, total), written(past_values, v, starts, total)
  local how = { masks = { F.arange(total):lt(lengths), bias }, offset = starts, ahead = 0, softcap = node.softcap }
  how.scale, how.behind =
    node.scale ~= 0 and node.scale or nil, node.local_window_size > 0 and node.local_window_size - 1 or nil
  return attention.joined((attention.attend(q, k:narrow(2, 0, total), v:narrow(2, 0, total), how))), k, v
end)
