-- Reading a sequence's past. A short history goes in front of each block, and a long one is a ring, so that a piece
-- costs its own steps however far back it reads.
local core = require "ingot.core"
local library = require "ingot.library"

local F = library.F

-- A ring is read once for each tap. That pays where a history has this many steps for each.
local STEPS_FOR_A_RING = 8

---For each tap k, index i of the result reads `i * step + k * dilation - behind`, counted from the start of the block.
---@class Reading
---@field behind integer
---@field taps integer
---@field step integer
---@field dilation integer

local history = {}

---@param x Tensor
---@param from integer
---@param to integer
---@return Tensor
local function move_axis(x, from, to)
  local order = {}
  for axis = 0, x:dim() - 1 do
    order[#order + 1] = axis ~= from and axis or nil
  end
  table.insert(order, to + 1, from)
  return core.permute(x, order)
end

---A block of a sequence as [steps, ...], with no axes of 1 beside.
---@param node TimeNode
---@param block Tensor
---@return Tensor rows
---@return fun(taps: Tensor): Tensor restore which gives [steps, ..., taps] the node's axes, and then the taps
local function as_rows(node, block)
  local axis, shape = assert(node.axis), block:sizes()
  local outside = node.tensor:size(axis) // node.extent
  table.insert(shape, axis + 1, outside)
  shape[axis + 2] = shape[axis + 2] // outside
  local turned = move_axis(core.reshape(block, shape), axis + 1, 0)
  local packed = {}
  for index, extent in ipairs(turned:sizes()) do
    packed[#packed + 1] = (index == 1 or extent > 1) and extent or nil
  end
  return core.reshape(turned, packed),
    function(taps)
      local apart, whole = turned:sizes(), block:sizes()
      apart[1], apart[#apart + 1] = taps:size(0), taps:size(-1)
      whole[axis + 1], whole[#whole + 1] = outside * taps:size(0), taps:size(-1)
      return core.reshape(move_axis(core.reshape(taps, apart), 0, axis + 1), whole)
    end
end

---A vector with an element for each row, shaped to broadcast over rows.
---@param vector Tensor
---@param rows Tensor
---@return Tensor
local function column(vector, rows)
  local shape = { vector:numel() }
  for axis = 2, rows:dim() do
    shape[axis] = 1
  end
  return core.reshape(vector, shape)
end

---Indices that are known to lie in a table, in the form that needs no check.
---@param indices Tensor
---@param count integer
---@return Tensor
function history.within(indices, count)
  return indices:maximum(0):minimum(count - 1)
end

---The `count` rows that follow a piece's real ones.
---@param piece Piece
---@param node TimeNode
---@param rows Tensor
---@param count integer
---@return Tensor
local function rows_after(piece, node, rows, count)
  if piece.is_full then
    return core.slice(rows, 0, piece:extent(node), count, 1)
  end
  local indices = history.within(F.arange(count) + piece.count * node.per_hop, rows:size(0))
  return core.gather(rows, column(indices, rows), 0)
end

---@param piece Piece
---@param kind string
---@param rows Tensor
---@param count integer
---@return Tensor variable of that many such rows
local function rows_variable(piece, kind, rows, count)
  return piece:variable(kind, rows:dtype(), { count, table.unpack(rows:sizes(), 2) })
end

---Puts the padding in what was read from before the first block, where a history has zeros.
---@param piece Piece
---@param node TimeNode
---@param rows Tensor
---@param offsets Tensor of each row, from the start of the block
---@param fill? Tensor
---@return Tensor
local function padded(piece, node, rows, offsets, fill)
  return fill and core.select(column((offsets + piece:taken(node)):lt(0), rows), fill, rows) or rows
end

---@param piece Piece
---@param node TimeNode
---@param rows Tensor
---@param reading Reading
---@param fill? Tensor
---@return Tensor taps
local function read_joined(piece, node, rows, reading, fill)
  local count, behind = rows:size(0) // reading.step, reading.behind
  if behind > 0 then
    local kept = rows_variable(piece, "history", rows, behind)
    rows = core.concat({ padded(piece, node, kept, F.arange(behind) - behind, fill), rows }, 0)
    piece:assign(kept, rows_after(piece, node, rows, behind))
  end
  local extent = (count - 1) * reading.step + (reading.taps - 1) * reading.dilation + 1
  rows = core.slice(rows, 0, math.max(-behind, 0), extent, 1)
  return core.window(rows, 0, reading.taps, reading.step, reading.dilation)
end

---@param piece Piece
---@param node TimeNode
---@param rows Tensor
---@param reading Reading
---@param fill? Tensor
---@return Tensor taps
local function read_ring(piece, node, rows, reading, fill)
  local size, count = reading.behind + piece.longest * node.per_hop, rows:size(0) // reading.step
  local ring, head = rows_variable(piece, "ring", rows, size), piece:variable("head", "int", {})
  local function slots(offsets)
    local slot = offsets + head
    return history.within(F.where(slot:lt(0), slot + size, F.where(slot:lt(size), slot, slot - size)), size)
  end
  local filled = core.put(ring, column(slots(F.arange(rows:size(0))), rows), rows, 0)
  piece:assign(ring, filled)
  piece:assign(head, slots(piece.count * node.per_hop))

  local offsets = F.arange(count) * reading.step
    + (F.arange(reading.taps) * reading.dilation - reading.behind):unsqueeze(1)
  if node.mark.mirror then
    local first = piece:taken(node) - node.taken
    offsets = (node.mark.mirror == "reflect" and (offsets + first):abs() or (offsets + first):maximum(0)) - first
  end
  local taps = padded(piece, node, core.gather(filled, column(slots(offsets), rows), 0), offsets, fill)
  taps = core.reshape(taps, { reading.taps, count, table.unpack(rows:sizes(), 2) })
  return move_axis(taps, 0, taps:dim() - 1)
end

---@param piece Piece
---@param node TimeNode
---@param value StreamValue the node's
---@param reading Reading
---@return Tensor taps with the node's axes, and one more for the taps
function history.read(piece, node, value, reading)
  local dtype, storage = value.block:dtype(), core.storage(node.tensor)
  local held = dtype == "bool" and "int" or dtype
  local rows, restore = as_rows(node, value.block:to(held))
  local fill = value.fill and not core.is_zero(value.fill) and as_rows(node, value.fill:to(held)) or nil
  local is_long = reading.behind > STEPS_FOR_A_RING * reading.taps * (node.per_hop // reading.step)
  local taps = ((is_long or node.mark.mirror) and read_ring or read_joined)(piece, node, rows, reading, fill):to(dtype)
  return restore(storage ~= dtype and core.saturate(taps, storage --[[@as NarrowType]]) or taps)
end

---Adds to the start of some sums what the last piece left over, and keeps what lies past this one's steps.
---@param piece Piece
---@param node TimeNode
---@param sums Tensor with the node's axes
---@return Tensor block
function history.overlap(piece, node, sums)
  local rows, restore = as_rows(node, sums)
  local steps = piece:extent(node)
  if rows:size(0) > steps then
    local tail = rows_variable(piece, "tail", rows, rows:size(0) - steps)
    rows = rows + core.pad(tail, 0, 0, steps, 1, 0)
    piece:assign(tail, rows_after(piece, node, rows, tail:size(0)))
  end
  return core.reshape(restore(core.window(core.slice(rows, 0, 0, steps, 1), 0, 1, 1, 1)), piece:shape(node))
end

return history
