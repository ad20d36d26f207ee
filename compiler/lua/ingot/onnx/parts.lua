-- Exporters store tensors that are equal only once. A part is one of the tensors that such a stored one stands for.
local check = require "ingot.check"
local core = require "ingot.core"
local values = require "ingot.onnx.values"

---An input of a step.
---@class Read
---@field step OnnxStep
---@field position integer
---@field alias? string the name that the step uses, if an Identity gave it
---@field is_detached? boolean whether no gradient goes back through it

---What `train` must be told before it moves a tensor.
---@class Doubt
---@field about "role"|"tie"|"lost"
---@field why string for a tie, the name of the other tensor

local parts = {}

-- Operators that only rearrange their first input.
parts.VIEWS = {}
for name in ("Transpose Reshape Flatten Squeeze Unsqueeze Expand Tile Slice Split Cast"):gmatch "%S+" do
  parts.VIEWS[name] = true
end

---@param link Link
---@return boolean
function parts.is_floats(link)
  local dtype = link.tensor and values.type_of(link.tensor.data_type)
  return (dtype == "float" or dtype == "double") and values.count(link.tensor.dims) > 0
end

---The call that PyTorch's newer exporter made a node from, as it prints one. A node that it rewrote has none.
---@param node table a NodeProto
---@return string?
function parts.call_of(node)
  for _, entry in ipairs(node.metadata_props) do
    if entry.key == "pkg.torch.onnx.fx_node" then
      return entry.value
    end
  end
end

---@param link Link of floats
---@return OnnxSummary
function parts.summary(link)
  link.tensor.summary = link.tensor.summary or core.onnx_summary(link.tensor.stored)
  return link.tensor.summary
end

---Gives each group of a tensor's reads a link of its own. The group `own`, or else the first, keeps the tensor's.
---@param graph Graph
---@param link Link
---@param group_of fun(read: Read): string
---@param own? string
---@return Link[] parts each with its `group`
function parts.split(graph, link, group_of, own)
  local reads, groups, found, list = link.reads, {}, {}, { link }
  for index, read in ipairs(reads) do
    groups[index] = group_of(read)
    link.group = (index == 1 or groups[index] == own) and groups[index] or link.group
  end
  link.reads, link.group = {}, link.group or own or link.name
  found[link.group] = link
  for index, read in ipairs(reads) do
    local group = groups[index]
    if not found[group] then
      found[group] = { name = link.name, tensor = link.tensor, uses = {}, reads = {}, whole = link, group = group }
      table.insert(list, found[group])
      table.insert(graph.tensors, found[group])
    end
    table.insert(found[group].reads, read)
    read.step.inputs[read.position] = found[group]
  end
  return list
end

---@param a Link
---@param b Link
---@return boolean
function parts.are_equal(a, b)
  return check.same_shape(a.tensor.dims, b.tensor.dims) and core.onnx_same(a.tensor.stored, b.tensor.stored, 1)
end

---Makes `link` train as one with `leader`, if it has the same elements, as they are or transposed.
---@param link Link
---@param leader Link
---@param transposed boolean
---@return boolean tied
function parts.tie(link, leader, transposed)
  local own, other = assert(link.tensor), assert(leader.tensor)
  if transposed and not (#own.dims == 2 and #other.dims == 2 and own.dims[1] == other.dims[2]) then
    return false
  elseif not core.onnx_same(own.stored, other.stored, transposed and own.dims[1] or 1) then
    return false
  end
  link.leader, link.is_transposed = leader, transposed
  return true
end

return parts
