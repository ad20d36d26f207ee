-- Attention, and rotary position embeddings.
local attention = require "ingot.onnx.attention"
local check = require "ingot.check"
local guard = require "ingot.onnx.guard"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"

local F, define = library.F, registry.define
local INTEGER = registry.INTEGER

local ATTENTION = {
  is_causal = 0,
  scale = registry.NUMBER,
  softcap = 0.0,
  softmax_precision = INTEGER,
  qk_matmul_output_mode = 0,
  q_num_heads = INTEGER,
  kv_num_heads = INTEGER,
  left_window_size = -1,
  right_window_size = -1,
}

define("Attention", "tensor tensor tensor tensor? value? value? tensor?", ATTENTION, function(node, q, k, v, mask, ...)
  local past_keys, past_values, lengths = ...
  local is_joined = q:dim() == 3
  q = attention.heads(q, node.q_num_heads)
  k = attention.after(past_keys, attention.heads(k, node.kv_num_heads))
  v = attention.after(past_values, attention.heads(v, node.kv_num_heads))
  if mask and mask:dim() > 0 and mask:size(-1) < k:size(2) then
    mask = F.pad(mask, { 0, k:size(2) - mask:size(-1) }, { value = mask:dtype() == "float" and -math.huge or 0 })
  end
  local how =
    { scale = node.scale, softcap = node.softcap, masks = { mask }, offset = past_keys and past_keys:size(2) or 0 }
  if lengths then
    lengths = lengths:reshape(-1, 1, 1, 1)
    how.offset, how.masks[#how.masks + 1] = lengths - q:size(2), F.arange(k:size(2)):lt(lengths)
  end
  how.behind = node.left_window_size >= 0 and node.left_window_size or nil
  how.ahead = node.is_causal ~= 0 and 0 or node.right_window_size >= 0 and node.right_window_size or nil
  how.shows = registry.is_needed(node, 4) and check.integer(node.qk_matmul_output_mode, "qk_matmul_output_mode", 0, 3)
    or nil
  local y, scores = attention.attend(q, k, v, how)
  return is_joined and attention.joined(y) or y, k, v, scores
end)

local ROTARY = { interleaved = 0, num_heads = 0, rotary_embedding_dim = 0 }

define("RotaryEmbedding", "tensor state state tensor?", ROTARY, function(node, x, cos, sin, positions)
  local heads = attention.heads(x, node.num_heads)
  local function at_positions(angles)
    angles =
      angles:narrow(-1, 0, (node.rotary_embedding_dim > 0 and node.rotary_embedding_dim or heads:size(3)) // 2)
    return positions and F.embedding(guard.indices(positions), angles) or angles
  end
  local y = attention.rotated(heads, at_positions(cos), at_positions(sin), node.interleaved ~= 0)
  return x:dim() == 3 and attention.joined(y) or y
end)

local LINEAR =
  { q_num_heads = 0, kv_num_heads = 0, v_num_heads = 0, update_rule = "gated_delta", scale = 0.0, chunk_size = 64 }

define(
  "LinearAttention",
  "tensor tensor tensor tensor? tensor? tensor?",
  LINEAR,
  function(node, q, k, v, past, decay, beta)
    local rule = registry.choose(node, "update_rule", { linear = "", gated = "g", delta = "d", gated_delta = "gd" })
    check.that((decay and "g" or "") .. (beta and "d" or "") == rule, "the inputs do not fit the update_rule")
    local heads = node.v_num_heads > 0 and node.v_num_heads or node.kv_num_heads
    q, k, v = attention.heads(q, node.q_num_heads), attention.heads(k, node.kv_num_heads), attention.heads(v, heads)
    local copies = heads // k:size(1)
    q, k = q:repeat_interleave(copies, 1):unflatten(1, { heads, -1 }), k:repeat_interleave(copies, 1)
    local items = { q = q:transpose(2, 3), k = k:unsqueeze(-1), v = v:unsqueeze(-2) }
    items.decay = decay and attention.heads(decay, heads):exp():unsqueeze(-1)
    items.beta = beta and beta:transpose(1, 2):unsqueeze(-1):unsqueeze(-1)
    local last, outputs = F.scan(function(state, item)
      state = item.decay and state * item.decay or state
      state = state
        + item.k * (item.beta and item.beta * (item.v - (state * item.k):sum(2, { keepdim = true })) or item.v)
      return state, { item.q:matmul(state), state }
    end, past or F.zeros(k:size(0), heads, k:size(3), v:size(3)), items, { dim = 2 })
    local y = outputs[1]:transpose(1, 2):flatten(2) * (node.scale ~= 0 and node.scale or k:size(3) ^ -0.5)
    return y, last, outputs[2]:transpose(1, 2)
  end
)
