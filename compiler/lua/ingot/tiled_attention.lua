-- Attention over long sequences, one tile of scores at a time: a block of keys by a block of queries. No scores are
-- kept, so memory grows with the length and not with its square.
--
-- With weights = exp(scores - peak), the output is sum(weights * values) / total, where total = sum(weights). The peak
-- cancels, and so is a constant to the gradient, which finds the weights again from it.
--
-- The axes are named: n for all the leading axes of the keys, b for blocks, g for the query heads that share a key
-- head, q and k for the places in a block, and e for features. Scores are [n, g, k, q], so that their sums over the
-- keys add whole vectors.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local scope = require "ingot.scope"

local F = library.F

local LONGEST_BLOCK, BLOCK_UNIT = 128, 16

-- Below these, the scores of one head stay in the cache, or are no larger than its keys or its queries.
local FEWEST_SCORES, SHORTEST = 512 * 512, 64

-- The least float. As a first peak it keeps `scores - peak` from being a NaN where every key is masked.
local LEAST = -3.4028234663852886e38

local tiled = {}

---How one sequence is cut. The last block is filled up with zeros.
---@class Cut
---@field length integer
---@field blocks integer
---@field block integer

---@class Tiling
---@field queries Cut
---@field keys Cut
---@field is_causal boolean
---@field heads Shape the axes that n and g stand for
---@field mask_heads? Shape the same for the mask, with 1 where it repeats
---@field mask_selects? boolean it was booleans, so a score that it hides may be anything, even a NaN

---@param length integer
---@return Cut
local function cut(length)
  local blocks = -(-length // LONGEST_BLOCK)
  return { length = length, blocks = blocks, block = -(-length // (blocks * BLOCK_UNIT)) * BLOCK_UNIT }
end

---@param shape Shape
---@param ... integer
---@return Shape
local function followed_by(shape, ...)
  return table.move({ ... }, 1, select("#", ...), #shape + 1, { table.unpack(shape) })
end

---@param x Tensor
---@param axis integer
---@param how Cut
---@return Tensor blocks with two axes in place of that one; both of extent 1 if it was
local function in_blocks(x, axis, how)
  local shape, repeats = x:sizes(), x:size(axis) == 1
  shape[axis + 1] = repeats and 1 or how.block
  table.insert(shape, axis + 1, repeats and 1 or how.blocks)
  return core.reshape(repeats and x or core.pad(x, axis, 0, how.blocks * how.block - how.length, 1, 0), shape)
end

---Clamping spares indices their check.
---@param indices Tensor
---@param count integer
---@return Tensor
local function below(indices, count)
  return indices:maximum(0):minimum(count - 1)
end

---The tiles in which some query may see some key, row by row: a row has one block of queries.
---@param tiling Tiling
---@return table<string, Tensor> tiles a vector for each of their properties
local function list_tiles(tiling)
  local queries, keys, count = tiling.queries, tiling.keys, 0
  local rows = F.arange(queries.blocks)
  local widths = F.full_like(rows, keys.blocks)
  if tiling.is_causal then
    widths = widths:minimum(((rows + 1) * queries.block - 1) // keys.block + 1)
  end
  for row = 1, queries.blocks do
    local seen = tiling.is_causal and (row * queries.block - 1) // keys.block + 1 or keys.blocks
    count = count + math.min(keys.blocks, seen)
  end
  local tile, ends = F.arange(count), widths:where(rows:le(rows:unsqueeze(1)), 0):sum(1)
  local row = below(ends:le(tile:unsqueeze(1)):int():sum(1), queries.blocks)
  local column = tile - core.gather(ends - widths, row, 0)
  return { row = row, column = below(column, keys.blocks), width = core.gather(widths, row, 0) }
end

---@param blocks Tensor [n, b, ...]
---@param index Tensor a scalar
---@return Tensor index with as many axes
local function index_into(blocks, index)
  local shape = blocks:sizes()
  for axis in ipairs(shape) do
    shape[axis] = 1
  end
  return core.reshape(index, shape)
end

---@param blocks Tensor [n, b, ...]
---@param index Tensor
---@return Tensor block [n, ...]
local function fetch(blocks, index)
  return core.gather(blocks, index_into(blocks, index), 1):squeeze(1)
end

---@param blocks Tensor [n, b, ...]
---@param index Tensor
---@param block Tensor [n, ...]
---@return Tensor
local function add_to(blocks, index, block)
  return core.scatter(blocks, index_into(blocks, index), block:unsqueeze(1), 1)
end

---Which tile of the mask goes with each tile of the scores.
---@param tiles table<string, Tensor>
---@param tiling Tiling
---@param mask Tensor [heads, tiles, k, q]
---@return Tensor
local function mask_indices(tiles, tiling, mask)
  local columns = mask:size(2) > 1 and tiling.keys.blocks or 1
  return below(tiles.row * (mask:size(3) > 1 and columns or 0) + tiles.column:minimum(columns - 1), mask:size(1))
end

---@class Operands
---@field q Tensor [n, b, g, q, e], scaled already, so that both passes round a score alike
---@field k Tensor [n, b, k, e]
---@field v Tensor [n, b, k, e]
---@field mask? Tensor [heads, tiles, k, q], to add

---@param tiling Tiling
---@param x Operands
---@param tile table<string, Tensor>
---@return Tensor scores [n, g, k, q]
local function scores_of(tiling, x, tile)
  local queries, keys = tiling.queries, tiling.keys
  local scores = core.contract(fetch(x.k, tile.column), "nke", fetch(x.q, tile.row), "ngqe", "ngkq")
  if x.mask then
    local added = fetch(x.mask, tile.mask)
    added = core.reshape(added, followed_by(tiling.mask_heads, added:size(1), added:size(2)))
    added = core.broadcast(added, followed_by(tiling.heads, keys.block, queries.block))
    added = core.reshape(added, scores:sizes())
    scores = tiling.mask_selects and scores:where(added:eq(0), -math.huge) or scores + added
  end
  if not tiling.is_causal and keys.length == keys.blocks * keys.block then
    return scores
  end
  local places = F.arange(queries.blocks * queries.block)
  local last_seen = tiling.is_causal and places:minimum(keys.length - 1) or F.full_like(places, keys.length - 1)
  last_seen = last_seen:reshape(-1, 1, 1, queries.block)
  last_seen = core.broadcast(last_seen, { x.q:size(0), queries.blocks, 1, 1, queries.block })
  local limit = fetch(last_seen, tile.row) - tile.column * keys.block
  return scores:where(F.arange(keys.block):unsqueeze(1):le(limit), -math.huge)
end

---@param tiling Tiling
---@param x Operands
---@return table<string, Tensor>
local function tiles_for(tiling, x)
  local tiles = list_tiles(tiling)
  if x.mask then
    tiles.mask = mask_indices(tiles, tiling, x.mask)
  end
  return tiles
end

---Along a row of tiles, what has been summed so far is scaled down whenever a larger score turns up. The last tile
---adds the row's results to the whole.
---@param tiling Tiling
---@param x Operands
---@return Tensor output [n, b, g, q, e]
---@return Tensor peak [n, b, g, q]
---@return Tensor total [n, b, g, q], which is 1 for a query that sees nothing
local function forward(tiling, x)
  local n, blocks, g, block = x.q:shape()
  local size = x.v:size(-1)
  local initial = {
    peak = F.zeros(n, g, block),
    total = F.zeros(n, g, block),
    mixed = F.zeros(n, g, block, size),
    peaks = F.zeros(n, blocks, g, block),
    totals = F.zeros(n, blocks, g, block),
    sums = F.zeros(n, blocks, g, block, size),
  }
  local last = F.scan(function(state, tile)
    local is_first, is_last = tile.column:eq(0), tile.column:eq(tile.width - 1)
    local scores, before = scores_of(tiling, x, tile), F.where(is_first, LEAST, state.peak)
    local peak = before:maximum(scores:amax(2))
    local weights, decay = (scores - peak:unsqueeze(2)):exp(), (before - peak):exp()
    local total = F.where(is_first, 0, state.total * decay) + weights:sum(2)
    local mixed = F.where(is_first, 0, state.mixed * decay:unsqueeze(3))
      + core.contract(weights, "ngkq", fetch(x.v, tile.column), "nke", "ngqe")
    return {
      peak = peak,
      total = total,
      mixed = mixed,
      peaks = add_to(state.peaks, tile.row, peak:where(is_last, 0)),
      totals = add_to(state.totals, tile.row, total:where(is_last, 0)),
      sums = add_to(state.sums, tile.row, mixed:where(is_last, 0)),
    }
  end, initial, tiles_for(tiling, x))
  local total = last.totals:where(last.totals:ne(0), 1)
  return last.sums / total:unsqueeze(4), last.peaks, total
end

---@param tiling Tiling
---@param tile Tensor [n, g, k, q]
---@param mask Tensor
---@return Tensor sums over the axes along which the mask repeats, in the shape of one of its tiles
local function summed_like_mask(tiling, tile, mask)
  local heads, _, keys, queries = mask:shape()
  local axes = {}
  for position, extent in ipairs(followed_by(tiling.mask_heads, keys, queries)) do
    axes[#axes + 1] = extent == 1 and position - 1 or nil
  end
  tile = core.reshape(tile, followed_by(tiling.heads, tile:size(2), tile:size(3)))
  return core.reshape(core.reduce("sum", tile, axes), { heads, keys, queries })
end

---The gradients of the operands, from those of sum(weights * values) and of sum(weights). Given the totals, a score
---that has all of its query's weight gets none: its two terms cancel, and a large key would magnify what they leave.
---@param tiling Tiling
---@param x Operands
---@param peak Tensor [n, b, g, q]
---@param of_sums Tensor [n, b, g, q, e]
---@param of_total Tensor [n, b, g, q]
---@param total? Tensor [n, b, g, q]
---@return Tensor q, Tensor k, Tensor v, Tensor? mask
local function backward(tiling, x, peak, of_sums, of_total, total)
  local tiles = tiles_for(tiling, x)
  local last, of_mask = F.scan(function(sums, tile)
    local weights = (scores_of(tiling, x, tile) - fetch(peak, tile.row):unsqueeze(2)):exp()
    local given = fetch(of_sums, tile.row)
    local of_weights = core.contract(fetch(x.v, tile.column), "nke", given, "ngqe", "ngkq")
    local of_scores = weights * (of_weights + fetch(of_total, tile.row):unsqueeze(2))
    of_scores = total and F.where(weights:eq(fetch(total, tile.row):unsqueeze(2)), 0, of_scores) or of_scores
    local of_q = core.contract(of_scores, "ngkq", fetch(x.k, tile.column), "nke", "ngqe")
    local of_k = core.contract(of_scores, "ngkq", fetch(x.q, tile.row), "ngqe", "nke")
    return {
      q = add_to(sums.q, tile.row, of_q),
      k = add_to(sums.k, tile.column, of_k),
      v = add_to(sums.v, tile.column, core.contract(weights, "ngkq", given, "ngqe", "nke")),
    }, x.mask and summed_like_mask(tiling, of_scores, x.mask)
  end, { q = F.zeros_like(x.q), k = F.zeros_like(x.k), v = F.zeros_like(x.v) }, tiles)
  -- The mask's gradient is a stack and not a carry, so that it costs nothing unless it is wanted.
  of_mask = x.mask and core.scatter(F.zeros_like(x.mask), tiles.mask:reshape(1, -1, 1, 1), of_mask:transpose(0, 1), 1)
  return last.q, last.k, last.v, of_mask
end

---The output, with its gradient. The total has one too, which only a gradient of the output's gradient reaches.
---@param tiling Tiling
---@param x Operands
---@return Tensor output [n, b, g, q, e]
local function differentiable(tiling, x)
  local output, peak, total = forward(tiling, x)
  peak = peak:detach()
  total = core.custom(total, { peak, x.q, x.k, x.v, x.mask }, function(gradient, _, peaks, q, k, v, mask)
    local nothing = F.zeros(followed_by(peaks:sizes(), v:size(-1)))
    return nil, backward(tiling, { q = q, k = k, v = v, mask = mask }, peaks, nothing, gradient)
  end)
  local operands = { peak, total, x.q, x.k, x.v, x.mask }
  return core.custom(output, operands, function(gradient, result, peaks, totals, q, k, v, mask)
    local of_sums, of_total = gradient / totals:unsqueeze(4), -(gradient * result):sum(4) / totals
    return nil, nil, backward(tiling, { q = q, k = k, v = v, mask = mask }, peaks, of_sums, of_total, totals)
  end)
end

---@param x Tensor
---@param rank integer
---@return Shape leading its extents but the last two, after as many ones as it takes to have this many
local function leading_shape(x, rank)
  local shape = {}
  for position = 1, rank do
    local axis = x:dim() - 3 - rank + position
    shape[position] = axis >= 0 and x:size(axis) or 1
  end
  return shape
end

---@param mask Tensor [..., queries or 1, keys or 1]
---@param tiling Tiling
---@return Tensor tiles [heads, tiles, k, q]
local function mask_tiles(mask, tiling)
  local queries, keys = tiling.queries.length, tiling.keys.length
  local fits = (mask:size(-2) == 1 or mask:size(-2) == queries) and (mask:size(-1) == 1 or mask:size(-1) == keys)
  check.that(fits, "a mask of %s does not fit %d queries and %d keys", check.shape_text(mask:sizes()), queries, keys)
  mask = mask:dtype() == "bool" and F.where(mask, 0.0, -math.huge) or mask
  mask = in_blocks(in_blocks(mask:reshape(-1, mask:size(-2), mask:size(-1)), 2, tiling.keys), 1, tiling.queries)
  return mask:permute(0, 1, 3, 4, 2):flatten(1, 2)
end

---Whether attention is better taken in tiles. Scans do not nest, and a stream would carry the state of this one.
---@param queries integer
---@param keys integer
---@return boolean
function tiled.suits(queries, keys)
  return queries * keys >= FEWEST_SCORES and math.min(queries, keys) >= SHORTEST and not scope.loop and not scope.stream
end

---The leading axes broadcast, but each head of the keys may serve several consecutive heads of the queries.
---@param q Tensor [..., heads, queries, size]
---@param k Tensor [..., key heads, keys, size]
---@param v Tensor [..., key heads, keys, value size]
---@param scoring Scoring
---@return Tensor output [..., heads, queries, value size]
function tiled.attend(q, k, v, scoring)
  local mask = scoring.mask
  mask = mask and mask:dim() < 2 and mask:reshape(1, -1) or mask
  local rank, heads, key_heads = math.max(q:dim(), k:dim(), v:dim(), mask and mask:dim() or 0) - 2, {}, {}
  for _, x in ipairs { q, k, v, mask } do
    for position, extent in ipairs(leading_shape(x, rank)) do
      heads[position] = math.max(heads[position] or 1, extent)
      key_heads[position] = heads[position]
    end
  end
  local groups = 1
  if rank > 0 then
    key_heads[rank] = math.max(leading_shape(k, 1)[1], leading_shape(v, 1)[1])
    groups = heads[rank] // key_heads[rank]
  end
  local tiling = {
    queries = cut(q:size(-2)),
    keys = cut(k:size(-2)),
    is_causal = scoring.is_causal,
    heads = heads,
    mask_heads = mask and leading_shape(mask, rank),
    mask_selects = mask and mask:dtype() == "bool",
  }
  local function blocks(x, leading, group, how)
    local length, size = x:size(-2), x:size(-1)
    x = core.broadcast(x, followed_by(leading, length, size)):reshape(-1, group, length, size)
    return in_blocks(x, 2, how):transpose(1, 2)
  end
  local output = differentiable(tiling, {
    q = blocks(q * scoring.scale, heads, groups, tiling.queries),
    k = blocks(k, key_heads, 1, tiling.keys):squeeze(2),
    v = blocks(v, key_heads, 1, tiling.keys):squeeze(2),
    mask = mask and mask_tiles(mask, tiling),
  })
  return output:transpose(1, 2):flatten(2, 3):narrow(2, 0, q:size(-2)):reshape(followed_by(heads, q:size(-2), -1))
end

return tiled
