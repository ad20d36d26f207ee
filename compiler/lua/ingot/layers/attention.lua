-- Attention, and rotary position embeddings.
local cache = require "ingot.stream.cache"
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"
local spatial = require "ingot.spatial"
local tiled = require "ingot.tiled_attention"

---@class nn
local nn = library.nn
---@class F
local F = library.F

local MOST_ELEMENTS = 0x7fffffff

---@class AttentionOptions
---@field attn_mask? Tensor booleans, true where a query may look, or floats to add to the scores
---@field dropout_p? number
---@field is_causal? boolean
---@field window? integer with `is_causal`, how many keys a query sees, its own among them
---@field scale? number by default one over the root of the head size
---@field enable_gqa? boolean

---How the products of queries and keys become scores.
---@class Scoring
---@field scale number
---@field is_causal? boolean
---@field mask? Tensor

---A letter for each of `count` leading axes, aligned at the right as broadcasting does.
---@param count integer
---@return string
local function leading(count)
  return ("ABCDEFGH"):sub(9 - count)
end

---Softmax over the last axis, where a row that is all minus infinity gives zeros.
---@param scores Tensor
---@return Tensor
local function softmax_or_zeros(scores)
  local empty = scores:detach():amax(-1, { keepdim = true }):eq(-math.huge)
  return F.where(empty, 0, F.where(empty, 0, scores):softmax(-1))
end

---@param q Tensor
---@param k Tensor
---@param v Tensor
---@param enable_gqa boolean
---@return integer? groups how many sets of query heads share a key head each, if they do
local function check_heads(q, k, v, enable_gqa)
  local shapes = ("queries %s, keys %s and values %s"):format(
    check.shape_text(q:sizes()),
    check.shape_text(k:sizes()),
    check.shape_text(v:sizes())
  )
  local rank = math.min(q:dim(), k:dim(), v:dim())
  check.that(rank >= 2 and q:size(-1) == k:size(-1) and k:size(-2) == v:size(-2), "%s do not fit together", shapes)
  if rank == 2 or q:size(-3) == k:size(-3) or q:size(-3) == 1 or k:size(-3) == 1 then
    return nil
  end
  check.that(enable_gqa, "%s differ in their heads: set enable_gqa = true", shapes)
  check.that(q:size(-3) % k:size(-3) == 0 and v:size(-3) == k:size(-3), "the heads of %s do not form groups", shapes)
  return k:size(-3)
end

---Attention with all its scores at once.
---@param q Tensor
---@param k Tensor
---@param v Tensor
---@param groups integer?
---@param scoring Scoring
---@param dropout_p number
---@return Tensor output
---@return Tensor weights
local function attend_whole(q, k, v, groups, scoring, dropout_p)
  local most, mask = math.max(q:dim(), k:dim()), scoring.mask
  local q_axes, score_axes, output_axes = leading(q:dim() - 2), leading(most - 2), leading(math.max(most, v:dim()) - 2)
  local g = groups and "g" or ""
  if groups then
    q = q:unflatten(-3, { groups, -1 })
    if mask and mask:dim() > 2 then
      mask = mask:unflatten(-3, { mask:size(-3) == 1 and 1 or groups, -1 })
    end
  end

  local scores = core.contract(q, q_axes .. g .. "qe", k, leading(k:dim() - 2) .. "ke", score_axes .. g .. "qk")
  scores = scores * scoring.scale
  if scoring.is_causal then
    scores = F.where(F.arange(k:size(-2)):le(F.arange(q:size(-2)):unsqueeze(1)), scores, -math.huge)
  end
  if mask then
    scores = mask:dtype() == "bool" and F.where(mask, scores, -math.huge) or scores + mask
  end
  local weights = F.dropout(mask and softmax_or_zeros(scores) or scores:softmax(-1), dropout_p)
  local output =
    core.contract(weights, score_axes .. g .. "qk", v, leading(v:dim() - 2) .. "ke", output_axes .. g .. "qe")
  return groups and output:flatten(-4, -3) or output, weights
end

---Attention to a sliding window of keys, in the form that streams: each query has its own view of them.
---@param q Tensor
---@param k Tensor
---@param v Tensor
---@param groups integer?
---@param scale number
---@param options AttentionOptions
---@return Tensor
local function attend_sliding(q, k, v, groups, scale, options)
  -- A segment of training makes none of these pads, so they are counted apart from the layer's others.
  local _ <close> = scope.set("path", scope.path .. ".window")
  local function windows(x)
    local slide = { size = options.window, stride = 1, dilation = 1, before = options.window - 1, after = 0 }
    return spatial.windows(x:transpose(-1, -2), { slide }, 0)
  end
  local most, g = math.max(q:dim(), k:dim()), groups and "g" or ""
  local q_axes, score_axes = leading(q:dim() - 2) .. g .. "qe", leading(most - 2) .. g .. "qk"
  local output_axes = leading(math.max(most, v:dim()) - 2) .. g .. "qe"
  q = groups and q:unflatten(-3, { groups, -1 }) or q
  local scores = core.contract(q, q_axes, windows(k), leading(k:dim() - 2) .. "eqk", score_axes) * scale
  local is_key = windows(F.ones(k:size(-2), 1)):squeeze(0):gt(0)
  local weights = F.dropout(F.where(is_key, scores, -math.huge):softmax(-1), options.dropout_p or 0)
  local output = core.contract(weights, score_axes, windows(v), leading(v:dim() - 2) .. "eqk", output_axes)
  return groups and output:flatten(-4, -3) or output
end

---A mask that also hides the keys before each query's window.
---@param mask Tensor?
---@param steps integer
---@param window integer
---@return Tensor
local function within_window(mask, steps, window)
  local is_near = (F.arange(steps):unsqueeze(1) - F.arange(steps)):lt(window)
  if not mask then
    return is_near
  end
  return mask:dtype() == "bool" and mask & is_near or F.where(is_near, mask, -math.huge)
end

---@param q Tensor [..., heads, queries, size]
---@param k Tensor [..., key heads, keys, size]
---@param v Tensor [..., key heads, keys, value size]
---@param options AttentionOptions
---@param need_weights? boolean
---@return Tensor output
---@return Tensor? weights which a stream does not have, nor attention with more than a tensor can hold
local function attend(q, k, v, options, need_weights)
  local groups, mask = check_heads(q, k, v, options.enable_gqa), options.attn_mask and operand.tensor(options.attn_mask)
  local scale = check.number(options.scale or q:size(-1) ^ -0.5, "scale")
  check.that(not mask or mask:dtype() ~= "int", "attn_mask must be booleans or floats: compare it, as in mask:ne(0)")
  if options.window then
    options.window = check.size(options.window, "window")
    check.that(options.is_causal and q:size(-2) == k:size(-2), "a window needs is_causal, and a key for each query")
    if scope.stream and not scope.stream.store and not mask then
      return attend_sliding(q, k, v, groups, scale, options)
    end
    mask = within_window(mask, k:size(-2), options.window)
  end
  local cached = cache.attend(q, k, v, scale, options)
  if cached then
    return cached
  end
  local scoring = { scale = scale, is_causal = options.is_causal, mask = mask }
  local dropout_p = check.number(options.dropout_p or 0, "dropout_p", 0, 1)
  if not tiled.suits(q:size(-2), k:size(-2)) or dropout_p > 0 and scope.training() then
    return attend_whole(q, k, v, groups, scoring, dropout_p)
  end
  local output = tiled.attend(q, k, v, scoring)
  if need_weights and output:numel() // output:size(-1) * k:size(-2) <= MOST_ELEMENTS then
    -- They cost nothing unless the caller uses them.
    return output, select(2, attend_whole(q, k, v, groups, scoring, 0))
  end
  return output
end

---@param query Tensor [..., heads, queries, size]
---@param key Tensor [..., key heads, keys, size]
---@param value Tensor [..., key heads, keys, value size]
---@param options? AttentionOptions
---@return Tensor
function F.scaled_dot_product_attention(query, key, value, options)
  options = check.options(
    options,
    {
      attn_mask = check.NONE,
      dropout_p = 0,
      is_causal = false,
      window = check.NONE,
      scale = check.NONE,
      enable_gqa = false,
    }
  )
  return (attend(operand.tensor(query), operand.tensor(key), operand.tensor(value), options))
end

---Rotates the two halves of the last axis into each other, by angles that grow with the position along axis -2.
---@param x Tensor [..., positions, size]
---@param options? { theta?: number, offset?: integer } `offset` is the first position
---@return Tensor
function F.rope(x, options)
  x, options = operand.tensor(x), check.options(options, { theta = 10000, offset = 0 })
  if x:dim() < 2 or x:size(-1) % 2 == 1 then
    check.fail("needs [..., positions, size] with an even size, but got %s", check.shape_text(x:sizes()))
  end
  local half, theta = x:size(-1) // 2, check.number(options.theta, "theta", 1)
  local frequencies = theta ^ (F.arange(half) / -half)
  local angles = (F.positions(x, -2) + check.integer(options.offset, "offset", 0)):unsqueeze(1) * frequencies
  local cos, sin, first, second = angles:cos(), angles:sin(), x:narrow(-1, 0, half), x:narrow(-1, half, half)
  return F.cat({ first * cos - second * sin, second * cos + first * sin }, -1)
end

---A mask of `nn.multihead_attention` as floats to add to the scores. There, true marks what may not be seen.
---@param mask Tensor
---@return Tensor
local function additive(mask)
  mask = operand.tensor(mask)
  check.that(mask:dtype() ~= "int", "a mask must be booleans or floats: compare it, as in mask:ne(0)")
  return mask:dtype() == "bool" and F.where(mask, -math.huge, 0.0) or mask
end

---@param options { attn_mask?: Tensor, key_padding_mask?: Tensor }
---@param heads integer
---@return Tensor? mask which broadcasts over [batch, heads, queries, keys]
local function joint_mask(options, heads)
  local mask = options.attn_mask and additive(options.attn_mask)
  mask = mask and mask:dim() == 3 and mask:unflatten(0, { -1, heads }) or mask
  local padding = options.key_padding_mask and additive(options.key_padding_mask):unsqueeze(1):unsqueeze(1)
  return mask and padding and mask + padding or mask or padding
end

---The queries, keys and values, each [batch, positions, width].
---@param self Module
---@param inputs Tensor[]
---@return Tensor[]
local function project(self, inputs)
  local width, projected = inputs[1]:size(-1), {}
  local packed = self.in_proj_weight and self.in_proj_weight:materialize({ 3 * width, width }, nn.init.xavier_uniform())
  local bias = self.in_proj_bias and self.in_proj_bias:materialize({ 3 * width }, 0)
  local together = packed
    and rawequal(inputs[1], inputs[2])
    and rawequal(inputs[1], inputs[3])
    and F.linear(inputs[1], packed, bias)
  for index, name in ipairs { "q_proj_weight", "k_proj_weight", "v_proj_weight" } do
    local start, size = (index - 1) * width, ({ width, self.kdim or width, self.vdim or width })[index]
    check.that(
      inputs[index]:size(-1) == size,
      "input %d has %d features, not %d: set kdim and vdim",
      index,
      inputs[index]:size(-1),
      size
    )
    local weight = packed and packed:narrow(0, start, width)
      or self[name]:materialize({ width, size }, nn.init.xavier_uniform())
    projected[index] = together and together:narrow(-1, start, width)
      or F.linear(inputs[index], weight, bias and bias:narrow(0, start, width))
  end
  check.that(
    packed or (self.kdim or width) ~= width or (self.vdim or width) ~= width,
    "kdim and vdim equal the query's size: leave them out"
  )
  return projected
end

---Call it as `attention(query, key, value, options)`, or as `attention(x, options)` for self-attention.
---@param num_heads integer
---@param given? { dropout?: number, bias?: boolean, kdim?: integer, vdim?: integer, batch_first?: boolean }
---@return Module
function nn.multihead_attention(num_heads, given)
  check.that(type(given) ~= "number", "takes only the number of heads: embed_dim is inferred")
  local settings =
    check.options(given, { dropout = 0, bias = true, kdim = check.NONE, vdim = check.NONE, batch_first = true })
  local heads, apart = check.size(num_heads, "num_heads"), settings.kdim or settings.vdim
  local call_defaults = {
    attn_mask = check.NONE,
    key_padding_mask = check.NONE,
    is_causal = false,
    window = check.NONE,
    need_weights = true,
    average_attn_weights = true,
  }
  check.number(settings.dropout, "dropout", 0, 1)
  return module.new("multihead_attention", {
    kdim = settings.kdim and check.size(settings.kdim, "kdim"),
    vdim = settings.vdim and check.size(settings.vdim, "vdim"),
    in_proj_weight = not apart and parameter.new() or nil,
    q_proj_weight = apart and parameter.new(),
    k_proj_weight = apart and parameter.new(),
    v_proj_weight = apart and parameter.new(),
    in_proj_bias = settings.bias and parameter.new() or nil,
    out_proj = module.new("linear", {
      weight = parameter.new(),
      bias = settings.bias and parameter.new() or nil,
      forward = function(self, x)
        local width = x:size(-1)
        self.weight:materialize({ width, width }, nn.init.uniform(-width ^ -0.5, width ^ -0.5))
        return F.linear(x, self.weight, self.bias and self.bias:materialize({ width }, 0))
      end,
    }),
    forward = function(self, query, key, value, options)
      if check.is_plain(key) then
        key, options = nil, key
      end
      options = check.options(options, call_defaults)
      local inputs = { operand.tensor(query), operand.tensor(key or query), operand.tensor(value or key or query) }
      for _, x in ipairs(inputs) do
        check.that(x:dim() == 3, "needs [batch, positions, features], but got %s", check.shape_text(x:sizes()))
      end
      check.that(query:size(2) % heads == 0, "%d features do not divide into %d heads", query:size(2), heads)
      local split = project(self, inputs)
      for index, x in ipairs(split) do
        split[index] = (settings.batch_first and x or x:transpose(0, 1)):unflatten(2, { heads, -1 }):transpose(1, 2)
      end
      local mixed, weights = attend(
        split[1],
        split[2],
        split[3],
        {
          attn_mask = joint_mask(options, heads),
          dropout_p = settings.dropout,
          is_causal = options.is_causal,
          window = options.window,
        },
        options.need_weights
      )
      local output = self.out_proj(mixed:transpose(1, 2):flatten(2))
      output = settings.batch_first and output or output:transpose(0, 1)
      if not (options.need_weights and weights) then
        return output
      end
      return output, options.average_attn_weights and weights:mean(1) or weights
    end,
  })
end
