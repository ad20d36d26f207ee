-- What the operators of attention share.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local values = require "ingot.onnx.values"

local F = library.F

---@class Attending
---@field scale? number
---@field softcap? number 0 for none
---@field masks Tensor[] each of bools, true where a query may look, or of floats to add
---@field offset Tensor|integer the position of the first query among the keys
---@field behind? integer how far before its own position a query sees, if not all the way
---@field ahead? integer the same after it: 0 is causal
---@field shows? integer the stage of the scores to give too: 0 the products, 1 capped, 2 masked, 3 the weights

local attention = {}

---@param x Tensor [batch, steps, heads * size], or already [batch, heads, steps, size]
---@param count integer?
---@return Tensor [batch, heads, steps, size]
function attention.heads(x, count)
  return x:dim() == 3 and x:unflatten(2, { check.size(count, "the number of heads"), -1 }):transpose(1, 2) or x
end

---@param y Tensor [batch, heads, steps, size]
---@return Tensor
function attention.joined(y)
  return y:transpose(1, 2):flatten(2)
end

---@param past Value? which may be empty
---@param x Tensor [batch, heads, steps, size]
---@return Tensor
function attention.after(past, x)
  return past and values.tensor(values.concat({ past, x }, 2)) or x
end

---@param masks Tensor[]
---@return Tensor?
local function merged(masks)
  local visible, bias
  for _, mask in ipairs(masks) do
    if mask:dtype() == "bool" then
      visible = visible and visible & mask or mask
    else
      bias = bias and bias + mask:float() or mask:float()
    end
  end
  return visible and bias and F.where(visible, bias, -math.huge) or visible or bias
end

---@param q Tensor
---@param k Tensor
---@param v Tensor
---@param how Attending
---@return Tensor output
---@return Tensor? scores
function attention.attend(q, k, v, how)
  local masks, is_capped = { table.unpack(how.masks) }, (how.softcap or 0) > 0
  local is_plain = not (is_capped or how.shows)
  local ahead = how.ahead ---@cast ahead integer
  local is_causal = is_plain and how.offset == 0 and how.ahead == 0
  local distance = F.arange(k:size(-2)) - (F.arange(q:size(-2)):unsqueeze(1) + how.offset)
  masks[#masks + 1] = ahead and not is_causal and distance:le(math.min(ahead, 0x7fffffff)) or nil
  masks[#masks + 1] = how.behind and distance:ge(-math.min(how.behind, 0x7fffffff)) or nil
  local mask = merged(masks)
  if is_plain then
    local options = { attn_mask = mask, is_causal = is_causal, scale = how.scale, enable_gqa = true }
    return F.scaled_dot_product_attention(q, k, v, options)
  end
  local copies = q:size(1) // k:size(1)
  local stages = { [0] = core.contract(q, "bhqe", k:repeat_interleave(copies, 1), "bhke", "bhqk") }
  stages[0] = stages[0] * (how.scale or q:size(-1) ^ -0.5)
  stages[1] = is_capped and (stages[0] / how.softcap):tanh() * how.softcap or stages[0]
  stages[2] = mask and (mask:dtype() == "bool" and stages[1]:where(mask, -math.huge) or stages[1] + mask) or stages[1]
  local is_blind = stages[2]:detach():amax(-1, { keepdim = true }):eq(-math.huge)
  stages[3] = stages[2]:masked_fill(is_blind, 0):softmax(-1):masked_fill(is_blind, 0)
  return stages[3]:matmul(v:repeat_interleave(copies, 1)), stages[how.shows]
end

---Turns pairs of the first features by angles, and leaves the others.
---@param x Tensor [batch, heads, steps, size]
---@param cos Tensor [batch, steps, pairs]
---@param sin Tensor
---@param is_interleaved boolean whether a pair is two neighbours, and not one of each half
---@return Tensor
function attention.rotated(x, cos, sin, is_interleaved)
  local count, size = cos:size(-1), x:size(-1)
  local axis = is_interleaved and -1 or -2
  local first, second =
    x:narrow(-1, 0, 2 * count):unflatten(-1, is_interleaved and { count, 2 } or { 2, count }):unbind(axis)
  cos, sin = cos:unsqueeze(1), sin:unsqueeze(1)
  local turned = F.stack({ first * cos - second * sin, second * cos + first * sin }, axis):flatten(-2)
  return 2 * count == size and turned or F.cat({ turned, x:narrow(-1, 2 * count, size - 2 * count) }, -1)
end

return attention
