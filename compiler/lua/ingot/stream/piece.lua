-- One piece of a stream, under construction: a block of each sequence, for a fixed number of hops. Only the first few
-- need be real, so that a call is not cut into many pieces; the others give junk, which no state keeps.
local core = require "ingot.core"
local flows = require "ingot.stream.flow"
local history = require "ingot.stream.history"
local library = require "ingot.library"
local segment = require "ingot.stream.segment"

local F = library.F

-- Indices are compared with the start of time only up to here, so that they do not overflow.
local FARTHEST = 1 << 30

---@class StreamValue
---@field block Tensor
---@field fill? Tensor with a negative delay, one index of the padding
---@field later? table<integer, Tensor> the block at other delays

---@class Piece
---@field hops integer
---@field longest integer the hops in the stream's longest piece
---@field capacity integer the most hops between resets, if there is a cache
---@field start Tensor the hops before this piece
---@field count Tensor those in it that are real
---@field is_full boolean whether all are
---@field values table<TimeNode, StreamValue>
---@field store Store
---@field trace Trace
---@field path string of the layer being made
---@field names table<string, integer> how many variables have each
local Piece = {}
Piece.__index = Piece

---@param piece table all but its `values`, `path` and `names`
---@return Piece
function Piece.new(piece)
  piece.values, piece.path, piece.names = {}, "", {}
  return setmetatable(piece, Piece)
end

---The indices in a block.
---@param node TimeNode
---@return integer
function Piece:extent(node)
  return self.hops * node.per_hop
end

---@param node TimeNode
---@param extent? integer along time, by default a block's
---@return Shape
function Piece:shape(node, extent)
  local shape = node.tensor:sizes()
  shape[node.axis + 1] = shape[node.axis + 1] // node.extent * (extent or self:extent(node))
  return shape
end

---The indices in the blocks before this one.
---@param node TimeNode
---@return Tensor
function Piece:taken(node)
  return self.start:minimum(FARTHEST // node.per_hop) * node.per_hop
end

---@param node TimeNode
---@param delay integer
---@return Tensor vector the index in the whole sequence of each in the block
function Piece:indices(node, delay)
  return F.arange(self:extent(node)) + (self:taken(node) - delay)
end

---Which indices of a block are no junk, or nil for all.
---@param node TimeNode
---@param delay integer
---@param is_tail_harmless? boolean whether to count those past the real hops in
---@return Tensor? vector
function Piece:real(node, delay, is_tail_harmless)
  local real = delay > 0 and self:indices(node, delay):ge(0) or nil
  if self.is_full or is_tail_harmless then
    return real
  end
  local counted = F.arange(self:extent(node)):lt(self.count * node.per_hop)
  return real and real & counted or counted
end

---A block with a number where a vector along time is false.
---@param node TimeNode
---@param block Tensor
---@param kept? Tensor
---@param number number
---@return Tensor
function Piece:masked(node, block, kept, number)
  if not kept then
    return block
  end
  local shape = { block:size(node.axis) }
  for _ = node.axis + 2, block:dim() do
    shape[#shape + 1] = 1
  end
  kept = core.reshape(core.broadcast(kept, { shape[1] // kept:numel(), kept:numel() }), shape)
  return core.select(kept, block, core.constant(block:dtype(), {}, number))
end

---State that starts as zeros. Every piece asks for the same variables in the same order.
---@param kind string
---@param dtype Dtype
---@param shape Shape
---@return Tensor
function Piece:variable(kind, dtype, shape)
  local name = self.path .. "." .. kind
  self.names[name] = (self.names[name] or 0) + 1
  return segment.variable(self.store, name .. self.names[name] - 1, dtype, shape)
end

---@param variable Tensor
---@param value Tensor
function Piece:assign(variable, value)
  self.trace:assign(variable, value)
end

---A sequence's value. That of a steady node is repeated for a block.
---@param node TimeNode
---@return StreamValue
function Piece:value(node)
  local value = self.values[node]
  return node.steady_shape and { block = core.broadcast(value.block, self:shape(node)) } or value
end

---The block of a sequence at a delay that is no less than its own.
---@param node TimeNode
---@param delay? integer
---@return Tensor
function Piece:take(node, delay)
  local value = self:value(node)
  if not (node.delay and delay) or delay == node.delay then
    return value.block
  end
  value.later = value.later or {}
  if not value.later[delay] then
    local reading = { behind = delay - node.delay, taps = 1, step = 1, dilation = 1 }
    value.later[delay] = core.reshape(history.read(self, node, value, reading), self:shape(node))
  end
  return value.later[delay]
end

---One index of what a sequence starts with, if its delay is negative or it has none.
---@param node TimeNode
---@return Tensor
function Piece:fill(node)
  local value = self:value(node)
  if value.fill or not flows.is_sequence(node) then
    return value.fill or core.broadcast(self.values[node].block, self:shape(node, 1))
  end
  return core.slice(value.block, node.axis, 0, node.tensor:size(node.axis) // node.extent, self:extent(node))
end

return Piece
