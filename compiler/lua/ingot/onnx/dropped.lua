-- The parameters that PyTorch's newer exporter leaves out of a file: some are put back, and train asks about the rest.
local core = require "ingot.core"
local parts = require "ingot.onnx.parts"
local registry = require "ingot.onnx.registry"

local dropped = {}

---@param member Member
---@return string
local function last_word(member)
  return member.name:match "[^.]*$"
end

---@param signature Signature
---@param member Member
---@return boolean
local function is_of_a_batch_norm(signature, member)
  return signature.by_name[(member.name:gsub("[^.]+$", "running_mean"))] ~= nil
end

---The bias of a product that has none: its own layer's, or, if the exporter rewrote the node, the next that nothing
---accounts for. That is a folded batch norm's, or belongs to a layer whose weight was merged with an equal one.
---@param signature Signature
---@param step OnnxStep
---@param weight Link
---@return Member?
local function bias_of(signature, step, weight)
  local name = weight.identity or weight.leader and weight.leader.identity or ""
  local own, first = signature.by_name[(name:gsub("weight$", "bias"))], signature.by_name[name]
  if own and own ~= first and weight.identity then
    return own
  end
  for order = first and not parts.call_of(step.node) and first.order + 1 or math.maxinteger, #signature.members do
    local member = signature.members[order]
    if member.is_parameter and not member.is_seen and last_word(member) == "bias" then
      local sibling = signature.by_name[(member.name:gsub("bias$", "weight"))]
      if sibling and not sibling.is_seen then
        return member
      end
    end
  end
end

---The exporter leaves out a bias that is all zeros.
---@param signature Signature
---@param graph Graph
function dropped.restore_biases(signature, graph)
  local restored, by_weight = {}, {}
  for _, step in ipairs(graph.every_step) do
    local weight = (step.type == "Gemm" or step.type:find "^Conv") and not step.inputs[3] and step.inputs[2]
    local member = weight and (by_weight[weight] or bias_of(signature, step, weight))
    if weight and member and (restored[member] or not member.is_seen) and #weight.tensor.dims >= 2 then
      local outputs = step.type == "Conv" and 1 or step.attributes.transB == 1 and 1 or 2
      local count = weight.tensor.dims[outputs] * (step.type == "ConvTranspose" and step.attributes.group or 1)
      local zeros = {}
      for index = 1, registry.listed(count) do
        zeros[index] = 0.0
      end
      if not restored[member] then
        local tensor = { data_type = weight.tensor.data_type, dims = { count }, stored = core.onnx_floats(zeros) }
        restored[member] = { name = member.name, tensor = tensor, uses = {}, reads = {}, role = "parameter" }
        restored[member].is_restored, member.is_seen = true, true
        table.insert(graph.tensors, restored[member])
      end
      step.inputs[3], by_weight[weight] = restored[member], member
    end
  end
end

---@param signature Signature
---@param calls Call[]
---@return table<string, boolean> gone the kinds of call, such as `mul`, of which one has no node
---@return table<Member, integer> counts of the calls that take each member
local function survey(signature, calls)
  local gone, counts = {}, {}
  for _, call in ipairs(calls) do
    for _, argument in ipairs(call.given) do
      local member = signature.by_argument[argument]
      if member then
        counts[member] = (counts[member] or 0) + 1
      elseif not (signature.computed[argument] or signature.stored[argument]) then
        gone[(argument:gsub("[_%d]+$", ""))] = true
      end
    end
  end
  for _, output in ipairs(signature.outputs) do
    gone[signature.computed[output] and "" or output:gsub("[_%d]+$", "")] = true
  end
  return gone, counts
end

---The parameters that went when the exporter dropped a factor of 1, a term of 0, or one of two equal norms of one
---input. A layer's weight that is not seen is otherwise unused, one of a tied pair, or a folded batch norm's.
---@param signature Signature
---@param graph Graph
---@param calls Call[]
---@return string[]
function dropped.parameters(signature, graph, calls)
  local gone, counts = survey(signature, calls)
  local held, holders, may_be_tied, lost = {}, {}, {}, {}
  for _, link in ipairs(graph.tensors) do
    held[link.identity or link.name] = true
    holders[link.identity or ""] = (holders[link.identity or ""] or 0) + #link.reads
  end
  for _, member in ipairs(signature.members) do
    local uses = math.max(counts[member] or 0, holders[member.name] or 0)
    may_be_tied[last_word(member)] = may_be_tied[last_word(member)] or uses > 1
  end
  local lacks_norm = gone.layer_norm or gone.rms_norm or gone.group_norm
  local lacks_term = gone.mul or gone.div or gone.add or gone.sub
  for _, member in ipairs(signature.members) do
    local word = last_word(member)
    local is_lost = counts[member] and not (held[member.name] or signature.stored[member.name])
    if not member.is_seen then
      local is_term = lacks_term and not (may_be_tied[word] or is_of_a_batch_norm(signature, member))
      is_lost = lacks_norm or is_term or not (word:find "weight" or word:find "bias")
    end
    lost[#lost + 1] = member.is_parameter and is_lost and member.name or nil
  end
  return lost
end

return dropped
