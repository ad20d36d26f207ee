-- Causal attention in a stream: keys and values go into caches, of which only the filled blocks are read.
local check = require "ingot.check"
local core = require "ingot.core"
local history = require "ingot.stream.history"
local library = require "ingot.library"
local scope = require "ingot.scope"
local stream = require "ingot.stream"

local F = library.F

local BLOCK = 64

local cache = {}

---Adds a piece's real steps to a cache, whose rows past those that it has are still zeros.
---@param piece Piece
---@param node TimeNode
---@param name string
---@param x Tensor [..., steps, size]
---@param positions Tensor
---@return Tensor blocks [blocks, block, heads, size]
local function append(piece, node, name, x, positions)
  local capacity, size, real = piece.capacity * node.per_hop, x:size(-1), piece:real(node, node.delay)
  local block, rows = math.min(BLOCK, capacity), x:reshape(-1, x:size(-2), size):transpose(0, 1)
  local variable = piece:variable(name, "float", { -(-capacity // block) * block, rows:size(1), size })
  rows = real and rows:where(real:reshape(-1, 1, 1), 0) or rows
  local filled = core.scatter(variable, positions:reshape(-1, 1, 1), rows, 0)
  piece:assign(variable, filled)
  return filled:unflatten(0, { -1, block })
end

---The softmax is taken block by block: when a larger score turns up, what has been summed so far is scaled down.
---Every query sees the first key, so its peak is finite from the first block on.
---@param q Tensor [key heads, group, steps, size], already scaled
---@param keys Tensor [blocks, block, key heads, size]
---@param values Tensor [blocks, block, key heads, value size]
---@param positions Tensor of the queries
---@param filled Tensor how many blocks hold keys
---@return Tensor [key heads, group, steps, value size]
local function attend_blocks(q, keys, values, positions, filled)
  local blocks, block = keys:shape()
  local heads, group, steps = q:shape()
  local loop = core.loop(blocks, false)
  local peak = core.carry(loop, F.full({ heads, group, steps, 1 }, -math.huge))
  local total = core.carry(loop, F.zeros(heads, group, steps, 1))
  local mixed = core.carry(loop, F.zeros(heads, group, steps, values:size(3)))

  local visible = (F.arange(block) + core.item(loop, F.arange(blocks) * block)):le(positions:unsqueeze(1))
  local scores = F.where(visible, core.contract(q, "hgqe", core.item(loop, keys), "khe", "hgqk"), -math.huge)
  local next_peak = peak:maximum(scores:amax(-1, { keepdim = true }))
  local weights, decay = (scores - next_peak):exp(), (peak - next_peak):exp()
  local next_total = total * decay + weights:sum(-1, { keepdim = true })
  local next_mixed = mixed * decay + core.contract(weights, "hgqk", core.item(loop, values), "khe", "hgqe")

  local scan = core.scan(loop, { peak, total, mixed }, { next_peak, next_total, next_mixed }, filled)
  return core.final(scan, next_mixed) / core.final(scan, next_total)
end

---Whether each head of the keys has one of the values, and serves some consecutive heads of the queries.
---@param q Tensor
---@param k Tensor
---@param v Tensor
---@return boolean
local function heads_fit(q, k, v)
  local fits = q:dim() == k:dim() and k:dim() == v:dim()
  for axis = 0, fits and q:dim() - 3 or -1 do
    local shared = axis == q:dim() - 3 and q:size(axis) % k:size(axis) == 0
    fits = fits and k:size(axis) == v:size(axis) and (shared or q:size(axis) == k:size(axis))
  end
  return fits
end

---@param piece Piece
---@param node TimeNode
---@param q Tensor [key heads, group, steps, size], already scaled
---@param k Tensor
---@param v Tensor
---@return Tensor
local function attend_piece(piece, node, q, k, v)
  local positions = history.within(piece:indices(node, node.delay), piece.capacity * node.per_hop)
  local keys, values = append(piece, node, "keys", k, positions), append(piece, node, "values", v, positions)
  local last = piece:taken(node) + piece.count * node.per_hop - (node.delay + 1)
  return attend_blocks(q, keys, values, positions, last // keys:size(1) + 1)
end

---What stands for attention through the caches, if this is a stream's probe and the keys run along time; else nil.
---@param q Tensor [..., heads, steps, size]
---@param k Tensor [..., key heads, steps, size]
---@param v Tensor [..., key heads, steps, value size]
---@param scale number
---@param options AttentionOptions
---@return Tensor?
function cache.attend(q, k, v, scale, options)
  local steps = k:size(-2)
  if not stream.probes("cache", steps) then
    return nil
  elseif options.attn_mask then
    stream.refuse "attention over time takes no mask; set is_causal = true, and perhaps a window"
  elseif not options.is_causal or q:size(-2) ~= steps then
    stream.refuse "attention sees later time steps; set is_causal = true"
  elseif scope.loop then
    stream.refuse "attention over time runs inside a scan"
  elseif not heads_fit(q, k, v) then
    local shapes = check.shape_text(q:sizes()) .. " and " .. check.shape_text(k:sizes())
    stream.refuse("a cache needs queries, keys and values alike in their leading axes, not %s", shapes)
  end
  local shape = q:sizes()
  shape[#shape] = v:size(-1)
  local grouped = q:reshape(k:numel() // (steps * k:size(-1)), -1, steps, q:size(-1)) * scale
  local keys, values = k:reshape(-1, 1, steps, k:size(-1)), v:reshape(-1, 1, steps, v:size(-1))
  -- A probe only follows time, so anything will do that has the right shape and reads each step of all three.
  local stand_in = (grouped * keys):sum(-1, { keepdim = true }) * values
  local mark = { inputs = { grouped, keys, values }, build = attend_piece, caches = true }
  return stream.mark(stream.stand_in(stand_in, "attention"), mark):reshape(shape)
end

return cache
