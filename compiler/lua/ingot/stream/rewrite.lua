-- Makes a piece from a flow, stage by stage.
local check = require "ingot.check"
local core = require "ingot.core"
local flows = require "ingot.stream.flow"
local history = require "ingot.stream.history"

---@type table<string, fun(piece: Piece, node: TimeNode, input: TimeNode): StreamValue>
local shifts = {}

function shifts.window(piece, node, input)
  local value, taps = piece:value(input), node.shift == "window" and node.tensor:size(-1) or 1
  if taps > 1 and node.taken > 0 and not (input.shift == "pad" and input.start > 0) then
    -- Junk may be infinite, and Winograd's algorithm would spread it to its neighbours.
    value = { block = piece:masked(input, value.block, piece:real(input, node.taken, true), 0) }
  end
  local behind = node.step * node.delay - node.taken - node.start
  local reading = { behind = behind, taps = taps, step = node.step, dilation = math.max(node.dilation, 1) }
  local fill = node.delay < 0 and piece:fill(input) or nil
  if fill and node.shift == "window" then
    fill = core.broadcast(core.window(fill, node.axis, 1, 1, 1), piece:shape(node, 1))
  end
  return { block = core.reshape(history.read(piece, input, value, reading), piece:shape(node)), fill = fill }
end

shifts.slice = shifts.window

function shifts.pad(piece, node, input)
  local block = piece:take(input, node.taken)
  if node.start == 0 or node.mark.mirror then
    return { block = block, fill = node.taken < 0 and piece:fill(input) or nil }
  end
  return {
    block = piece:masked(input, block, piece:real(input, node.taken, true), node.number),
    fill = node.delay < 0 and core.constant(block:dtype(), piece:shape(node, 1), node.number) or nil,
  }
end

function shifts.fold(piece, node, input)
  local frames = piece:masked(input, piece:take(input, node.taken), piece:real(input, node.taken), 0)
  local extent = piece:extent(node) + math.max(flows.span(node) - node.step, 0)
  return { block = history.overlap(piece, node, core.fold(frames, node.axis, extent, node.step, node.dilation)) }
end

---A stage whose nodes are made again as they were, on blocks or else on one index of the padding.
---@class Copy
---@field piece Piece
---@field stage Stage
---@field is_fill boolean
---@field made table<TimeNode, any> tensors, and the scan
---@field loop? Loop
---@field carries table<TimeNode, Tensor>
---@field kept table<TimeNode, Tensor> the variable of each carry, in a scan over time
local Copy = {}
Copy.__index = Copy

---@param node TimeNode
---@return Shape
function Copy:shape(node)
  return node.steady_shape or node.axis and self.piece:shape(node, self.is_fill and 1 or nil) or node.tensor:sizes()
end

---@param node TimeNode
---@param input TimeNode
---@return Tensor
function Copy:operand(node, input)
  local piece = self.piece
  local x = self.made[input]
  if not x and flows.is_sequence(input) then
    local reader = node.per_hop and node or self.stage.head
    local delay = reader.delay and reader.delay * input.per_hop // reader.per_hop
    return self.is_fill and piece:fill(input) or piece:take(input, delay)
  end
  x = x or piece.values[input].block
  if node.steady_shape or not input.steady_shape then
    return x
  end
  local like = node.axis and check.same_shape(node.tensor:sizes(), input.tensor:sizes()) and node or input
  return core.broadcast(x, piece:shape(like, self.is_fill and 1 or nil))
end

---A scan over time goes on from where the last piece left it, and starts when its first index comes.
---@param node TimeNode
---@param first Tensor
---@return Tensor
function Copy:carry(node, first)
  local piece, scan, loop = self.piece, self.stage.head, assert(self.loop)
  if flows.scans_time(scan) then
    self.kept[node] = piece:variable("scan", first:dtype() == "bool" and "int" or first:dtype(), first:sizes())
    local last = self.kept[node]:to(first:dtype())
    if scan.delay > 0 then
      self.carries[node] = core.carry(loop, last)
      return core.select(core.item(loop, piece:indices(scan, scan.delay):le(0)), first, self.carries[node])
    end
    first = core.is_zero(first) and last or core.select(piece.start:eq(0), first, last)
  end
  self.carries[node] = core.carry(loop, first)
  return self.carries[node]
end

---@param node TimeNode
---@param inputs Tensor[]
---@return Scan
function Copy:scan(node, inputs)
  local piece, count, carries = self.piece, #inputs // 2, {}
  for index = 1, count do
    carries[index] = self.carries[node.from[index]]
  end
  local steps = flows.scans_time(node) and not piece.is_full and piece.count * node.per_hop or inputs[2 * count + 1]
  local scan = core.scan(self.loop, carries, { table.unpack(inputs, count + 1, 2 * count) }, steps)
  for index = 1, flows.scans_time(node) and count or 0 do
    piece:assign(self.kept[node.from[index]], core.final(scan, inputs[count + index]))
  end
  return scan
end

---Junk must not fail a check of indices.
---@param node TimeNode
---@param indices Tensor
---@return Tensor
function Copy:without_junk(node, indices)
  local piece, scan = self.piece, self.stage.head
  if node.varies and flows.scans_time(scan) then
    local real = piece:real(scan, scan.delay)
    return real and indices:where(core.item(self.loop, real), 0) or indices
  end
  return node.delay and not self.is_fill and piece:masked(node, indices, piece:real(node, node.delay), 0) or indices
end

---@param node TimeNode
---@return any
function Copy:make(node)
  local op, inputs = node.op, {}
  for index, input in ipairs(node.from) do
    inputs[index] = self:operand(node, input)
  end
  if node.mark.build then
    return node.mark.build(self.piece, node, table.unpack(inputs))
  elseif op == "carry" or op == "scan" then
    return self[op](self, node, op == "scan" and inputs or inputs[1])
  elseif op == "item" then
    return core.item(self.loop, inputs[1])
  elseif op == "stack" or op == "final" then
    return core[op](inputs[1], inputs[2])
  elseif op == "reshape" or op == "broadcast" then
    return core[op](inputs[1], self:shape(node))
  elseif op == "checked" then
    inputs[1] = self:without_junk(node, inputs[1])
  end
  return (#inputs > 0 or node.steady_shape) and core.remake(node.tensor, inputs, self:shape(node)) or node.tensor
end

---@param piece Piece
---@param stage Stage
---@param is_fill boolean
---@return table<TimeNode, any>
local function copy(piece, stage, is_fill)
  local self =
    setmetatable({ piece = piece, stage = stage, is_fill = is_fill, made = {}, carries = {}, kept = {} }, Copy)
  local head = stage.head
  if head.op == "scan" then
    self.loop = core.loop(flows.scans_time(head) and piece:extent(head) or head.extent, head.reverse)
  end
  for _, node in ipairs(stage.members) do
    self.made[node] = self:make(node)
  end
  return self.made
end

---@param piece Piece
---@param stage Stage
local function make_stage(piece, stage)
  local head, is_early = stage.head, false
  piece.path = core.origin(head.tensor).path
  if head.shift then
    piece.values[head] = shifts[head.shift](piece, head, head.from[1])
    return
  end
  for _, node in ipairs(stage.members) do
    is_early = is_early or (node.delay or 0) < 0
  end
  local blocks, fills = copy(piece, stage, false), is_early and copy(piece, stage, true) or {}
  for _, node in ipairs(stage.members) do
    piece.values[node] = { block = blocks[node], fill = node.delay and fills[node] }
  end
end

---@param piece Piece which has the values of the inputs
---@param flow Flow
return function(piece, flow)
  for _, stage in ipairs(flow.stages) do
    if not piece.values[stage.head] then
      flows.at(stage.head.tensor, make_stage, piece, stage)
    end
  end
end
