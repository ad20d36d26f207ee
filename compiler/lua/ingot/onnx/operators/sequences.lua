-- Sequences of tensors, which are lists at import.
local check = require "ingot.check"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local define = registry.define

local MAX_LENGTH = 65536

---@param pieces Value[]
---@param positions integer[]
---@param last integer
---@return integer position from 1
local function place(pieces, positions, last)
  local position = check.integer(positions[1], "the position", -#pieces, last)
  return (position < 0 and position + #pieces or position) + 1
end

---@param pieces Value[]
---@return Value[]
local function copied(pieces)
  return table.move(pieces, 1, #pieces, 1, {})
end

define("SequenceEmpty", "", { dtype = 1 }, function()
  return {}
end)

define("SequenceConstruct", "value*", {}, function(_, ...)
  return { ... }
end)

define("SequenceLength", "sequence", {}, function(_, pieces)
  return values.known("int", {}, { #pieces })
end)

define("SequenceAt", "sequence integers", {}, function(_, pieces, positions)
  return pieces[place(pieces, positions, #pieces - 1)]
end)

define("SequenceInsert", "sequence value integers?", {}, function(node, pieces, x, positions)
  registry.supports(#pieces < MAX_LENGTH, "a sequence of more than %d tensors", MAX_LENGTH)
  node.runner:spend(#pieces // 1024)
  local longer = copied(pieces)
  table.insert(longer, place(pieces, positions or { #pieces }, #pieces), x)
  return longer
end)

define("SequenceErase", "sequence integers?", {}, function(node, pieces, positions)
  node.runner:spend(#pieces // 1024)
  local shorter = copied(pieces)
  table.remove(shorter, place(pieces, positions or { -1 }, #pieces - 1))
  return shorter
end)

define("ConcatFromSequence", "sequence", { axis = 0, new_axis = 0 }, function(node, pieces)
  check.that(#pieces > 0, "the sequence is empty")
  local joined = {}
  for position, x in ipairs(pieces) do
    joined[position] = node.new_axis ~= 0 and registry.call("Unsqueeze", {}, x, { node.axis }) or x
  end
  return values.concat(joined, values.axis(node.axis, joined[1]:dim()))
end)
