-- The roles of stored tensors, from what PyTorch's newer exporter notes in a file: the model's parameters and buffers,
-- which of them it folded into each new tensor, and for each node the call that it came from, with its arguments.
local core = require "ingot.core"
local dropped = require "ingot.onnx.dropped"
local parts = require "ingot.onnx.parts"
local registry = require "ingot.onnx.registry"
local stops = require "ingot.onnx.stops"

---A parameter, buffer or constant of the exported model.
---@class Member
---@field name string
---@field argument string what calls name it
---@field is_parameter boolean
---@field order integer
---@field is_seen? boolean whether any node or tensor of the file comes from it

---@class Signature
---@field members Member[]
---@field by_name table<string, Member>
---@field by_argument table<string, Member>
---@field computed table<string, boolean> the calls that have nodes, and the inputs
---@field stored table<string, boolean> the initializers, and what was folded into them
---@field outputs string[] the calls that give the results
---@field notes table<string, table<string, string>> on each value

---@class Call
---@field arguments string[] those that no node computes
---@field has_literal boolean
---@field reads Read[] of stored floats
---@field given string[] every argument that is a tensor

local SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
local KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
local ARGUMENT = "pkg.torch.onnx.original_node_name"
local FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
local CONSTANT = ""

-- Calls whose results hold a parameter's elements unchanged. `val` is a step within a call, such as a linear layer's.
local REARRANGING = {}
for name in
  ([[val t transpose permute numpy_t view _unsafe_view reshape flatten unflatten squeeze unsqueeze expand slice select
  narrow getitem split split_with_sizes chunk cat clone contiguous alias to _to_copy type_as]]):gmatch "%S+"
do
  REARRANGING[name] = true
end

local marks = {}

---@param message table
---@return table<string, string>
local function notes_of(message)
  local notes = {}
  for _, entry in ipairs(message.metadata_props) do
    notes[entry.key or ""] = entry.value
  end
  return notes
end

---@param member Member?
local function see(member)
  if member then
    member.is_seen = true
  end
end

---@param signature Signature
---@param link { name: string }
---@return string[] names its own, and those of the values that were folded into it
local function ancestors(signature, link)
  local names = { link.name or "" }
  for name in ((signature.notes[link.name] or {})[FOLDED_FROM] or ""):gmatch "'([^']*)'" do
    table.insert(names, name)
  end
  return names
end

---@param proto table a GraphProto
---@return Signature? signature if the exporter left any marks
local function read_signature(proto)
  local signature = { members = {}, by_name = {}, by_argument = {}, computed = {}, notes = {} }
  signature.stored, signature.outputs = {}, {}
  local function add(name, argument, kind)
    local member = { name = name, argument = argument, is_parameter = kind == "PARAMETER" }
    table.insert(signature.members, member)
    member.order, signature.by_name[name], signature.by_argument[argument] = #signature.members, member, member
  end
  for line in (notes_of(proto)[SIGNATURE] or ""):gmatch "[^\n]+" do
    local argument, kind, name = line:match "^(%S+): ([%u_]+) target='(.*)'"
    if name and not kind:find "MUTATION" then
      add(name, argument, kind)
    elseif line:find ": USER_INPUT$" then
      signature.computed[line:match "^[^:]*"] = true
    elseif line:find ": USER_OUTPUT$" then
      table.insert(signature.outputs, line:match "^[^:]*")
    end
  end
  for _, list in ipairs { proto.value_info, proto.input } do
    for _, value in ipairs(list) do
      local name, notes = value.name or "", notes_of(value)
      signature.notes[name] = notes
      if notes[KIND] and notes[KIND] ~= "USER_INPUT" and not signature.by_name[name] then
        add(name, notes[ARGUMENT] or name, notes[KIND])
      end
    end
  end
  for _, node in ipairs(proto.node) do
    local call = parts.call_of(node) or ""
    signature.computed[call:match "^%%([%w_]+)" or ""] = true
    for argument in call:gmatch "%%([%w_]+)" do
      see(signature.by_argument[argument])
    end
  end
  for _, tensor in ipairs(proto.initializer) do
    for _, name in ipairs(ancestors(signature, tensor)) do
      see(signature.by_name[name])
      signature.stored[name] = true
    end
  end
  return signature.members[1] and signature
end

---@param signature Signature
---@param graph Graph
---@param meanings table<Read, string> added to
---@return Call[]
local function read_calls(signature, graph, meanings)
  local calls, by_text = {}, {}
  for _, step in ipairs(graph.every_step) do
    local text = parts.call_of(step.node)
    if text and not by_text[text] then
      local listed = text:match "%(args = (.*)" or ""
      local call = { arguments = {}, reads = {}, given = {} }
      call.has_literal = listed:find "None" or listed:find ", %-?%d+%.%d"
      for argument in listed:gmatch "%%([%w_]+)" do
        call.given[#call.given + 1] = argument
        call.arguments[#call.arguments + 1] = not signature.computed[argument] and argument or nil
      end
      if text:find "aten%.addmm" and call.arguments[1] then -- whose first argument is Gemm's last
        table.insert(call.arguments, table.remove(call.arguments, 1))
      end
      by_text[text], calls[#calls + 1] = call, call
    end
    -- A group norm is an instance norm by constants, and then its own gain and bias.
    local is_plain = text and step.type == "InstanceNormalization" and text:find "group_norm%.default"
    for _, read in ipairs(text and step.reads or {}) do
      if is_plain then
        meanings[read] = CONSTANT
      elseif parts.is_floats(step.inputs[read.position]) then
        table.insert(by_text[text].reads, read)
      end
    end
  end
  return calls
end

---Removes from a call's arguments those that a tensor was made of.
---@param signature Signature
---@param link Link
---@param arguments string[]
---@return boolean found
local function claim(signature, link, arguments)
  local own, count = {}, #arguments
  for _, name in ipairs(ancestors(signature, link)) do
    own[signature.by_name[name] and signature.by_name[name].argument or name] = true
  end
  for index = count, 1, -1 do
    if own[arguments[index]] then
      table.remove(arguments, index)
    end
  end
  return #arguments < count
end

---Finds which of a call's arguments each of its reads stands for. Those that are not told by name come in the order of
---the arguments, after any constants of the call's own.
---@param signature Signature
---@param call Call
---@param meanings table<Read, string> added to: the name of a tensor or a member, an argument after `%`, or CONSTANT
local function match_arguments(signature, call, meanings)
  local arguments, counts, rest = call.arguments, {}, {}
  local function link_of(read)
    return read.step.inputs[read.position]
  end
  for _, read in ipairs(call.reads) do
    counts[link_of(read)] = (counts[link_of(read)] or 0) + 1
  end
  for _, is_member in ipairs { true, false } do
    for _, read in ipairs(call.reads) do
      local link = link_of(read)
      if (signature.by_name[link.name] ~= nil) == is_member and counts[link] == 1 then
        meanings[read] = claim(signature, link, arguments) and link.name or nil
      end
    end
  end
  for _, read in ipairs(call.reads) do
    rest[#rest + 1] = not meanings[read] and read or nil
  end
  local index = 1
  while #arguments > #rest and arguments[index] do -- a call that did nothing has no node either
    if signature.by_argument[arguments[index]] then
      index = index + 1
    else
      table.remove(arguments, index)
    end
  end
  for position, read in ipairs(rest) do
    local argument = arguments[position + #arguments - #rest]
    local member = signature.by_argument[argument or false]
    local is_folded = argument and not (call.has_literal and #link_of(read).tensor.dims <= 1)
    meanings[read] = member and member.name or is_folded and "%" .. argument or CONSTANT
  end
end

---A node that the exporter rewrote has no call. If several such read one parameter, they may stand for its equals in
---later layers, which nothing else in the file accounts for.
---@param signature Signature
---@param link Link
---@param meanings table<Read, string> added to; `?` starts one that cannot be told
local function match_layers(signature, link, meanings)
  local member, unknown, candidates = signature.by_name[link.name], {}, { link.name }
  for _, read in ipairs(link.reads) do
    unknown[#unknown + 1] = not meanings[read] and read or nil
    candidates[1] = meanings[read] ~= link.name and candidates[1] or nil
  end
  local own_count, has_others = #candidates, false
  local is_shared = member and member.is_parameter and #unknown > own_count
  for order = is_shared and member.order + 1 or math.maxinteger, #signature.members do
    local other = signature.members[order]
    if other.is_parameter and not other.is_seen and other.name:match "[^.]*$" == link.name:match "[^.]*$" then
      has_others = true
      candidates[#candidates + 1] = other.name:gsub("%d+", "") == link.name:gsub("%d+", "") and other.name or nil
    end
  end
  local is_unclear = is_shared and (has_others or parts.summary(link).is_uniform)
  for index, read in ipairs(unknown) do
    if #candidates == #unknown then
      meanings[read] = candidates[index]
      see(signature.by_name[candidates[index]])
    else
      meanings[read] = is_unclear and index > own_count and "?" .. index or link.name
    end
  end
end

---The axes along which the exporter has expanded a parameter, going by which repeat.
---@param link Link
---@return integer[]
local function repeated_axes(link)
  local items, axes, stride = core.onnx_numbers(link.tensor.stored), {}, 1
  for position = #link.tensor.dims, 1, -1 do
    local extent = link.tensor.dims[position]
    local repeats = extent > 1
    for index = 0, repeats and #items - 1 or -1 do
      repeats = repeats and items[index + 1] == items[index - index // stride % extent * stride + 1]
    end
    axes[#axes + 1], stride = repeats and position - 1 or nil, stride * extent
  end
  return axes
end

---Gives a role to a tensor that is no member of the model.
---@param signature Signature
---@param link Link
local function describe_folded(signature, link)
  local sources, is_computed, is_expanded, has_buffer = {}, false, false, false
  for _, name in ipairs(ancestors(signature, link)) do
    local member, call = signature.by_name[name], name:gsub("[_%d]+$", "")
    sources[#sources + 1] = member and member.is_parameter and name or nil
    has_buffer = has_buffer or member ~= nil and not member.is_parameter
    is_computed, is_expanded = is_computed or not (member or REARRANGING[call]), is_expanded or call == "expand"
  end
  if not sources[1] then
    -- Folding a batch norm makes a bias, in a node with no call.
    local read = link.reads[1]
    local is_made = read and not has_buffer and link.is_initializer and not parts.call_of(read.step.node)
    link.role = is_made and read.position == 3 and registry.kind_of(read) == "weight" and "parameter" or "constant"
    return
  end
  link.role, link.identity = "parameter", table.concat(sources, ", ")
  if is_expanded and not is_computed then
    is_computed = parts.summary(link).is_uniform and (link.tensor.dims[1] or 1) > 1
    link.repeats = not parts.summary(link).is_uniform and repeated_axes(link) or nil
  end
  if is_computed or has_buffer then
    link.doubt = { about = "role", why = "computed from parameters by the exporter, which optimize=False prevents" }
  end
end

---@param signature Signature
---@param part Link
local function describe(signature, part)
  local whole, meaning = part.whole or part, part.group --[[@as string]]
  local member = signature.by_name[meaning]
  part.name = member and part.whole and member.name or part.name
  if member then
    part.role, part.identity = member.is_parameter and "parameter" or "buffer", member.name
  elseif meaning == part.name then
    describe_folded(signature, part)
  elseif meaning:find "^%?" and part.whole then
    part.role, part.leader, part.doubt = "parameter", whole, { about = "tie", why = whole.name }
  elseif meaning ~= CONSTANT and (whole.role == "parameter" or not part.whole) then
    part.name = part.whole and meaning:sub(2) or part.name
    part.role, part.doubt = "parameter", { about = "role", why = "merged with an equal tensor by the exporter" }
  else
    part.role = "constant"
  end
end

---Ties together the tensors that hold one parameter.
---@param graph Graph
local function tie_copies(graph)
  local holders = {}
  for _, link in ipairs(graph.tensors) do
    if link.role == "parameter" and link.identity and not link.doubt then
      local earlier = holders[link.identity] or {}
      for _, other in ipairs(earlier) do
        local turned = (link.name == link.identity) ~= (other.name == other.identity)
        if not (link.leader or parts.tie(link, other, turned) or parts.tie(link, other, not turned)) and turned then
          link.doubt = { about = "role", why = "a copy of part of a parameter, which optimize=False prevents" }
        end
      end
      earlier[#earlier + 1], holders[link.identity] = not link.leader and link or nil, earlier
    end
  end
end

---@param graph Graph
---@return boolean marked false, having done nothing, if the file has no marks
function marks.assign_roles(graph)
  local signature = read_signature(graph.model.graph)
  if not signature then
    return false
  end
  local meanings = {}
  local calls = read_calls(signature, graph, meanings)
  for _, call in ipairs(calls) do
    match_arguments(signature, call, meanings)
  end
  for index = 1, #graph.tensors do
    local link = graph.tensors[index]
    if parts.is_floats(link) then
      match_layers(signature, link, meanings)
      local function meaning_of(read)
        return meanings[read]
      end
      for _, part in ipairs(parts.split(graph, link, meaning_of, link.name)) do
        describe(signature, part)
      end
    end
  end
  tie_copies(graph)
  stops.mark(signature, graph)
  dropped.restore_biases(signature, graph)
  graph.lost = dropped.parameters(signature, graph, calls)
  return true
end

return marks
