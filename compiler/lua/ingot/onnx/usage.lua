-- The roles of stored tensors in a file that does not mark them, from their names and the operators that read them.
local parts = require "ingot.onnx.parts"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local usage = {}

-- The ends of the names that PyTorch's layers give their parameters, and those of other frameworks' layers.
local TORCH_NAMES = { "%.weight$", "%.bias$", "_proj_weight$", "_proj_bias$", "%.weight_[ihgv]", "%.bias_[ih]h" }
local OTHER_NAMES = { "/kernel", "/bias", "/gamma", "/beta", table.unpack(TORCH_NAMES) }

local MAX_ALIKE = 256 -- bounds the comparisons for one tensor

local UNTOLD = { about = "role", why = "the file does not say whether these are parameters or buffers" }
local COMPUTED = { about = "role", why = "computed by the exporter, which do_constant_folding=False prevents" }

---@param name string
---@param patterns string[]
---@return boolean
local function matches(name, patterns)
  for _, pattern in ipairs(patterns) do
    if ("." .. name):find(pattern) then
      return true
    end
  end
  return false
end

---PyTorch's older exporter names what it has worked out from a parameter or a buffer after the operator that reads it.
---@param link Link
---@return boolean
local function is_folded(link)
  return link.name:find "^onnx::" ~= nil
end

---The reads of a tensor, or of its rearrangements, that compute something.
---@param link Link
---@return Read[]
local function final_reads(link)
  local links, reads = { link }, {}
  for _, current in ipairs(links) do
    for _, read in ipairs(current.reads) do
      local is_view = parts.VIEWS[read.step.type] and read.position == 1
      reads[#reads + 1] = not is_view and not registry.reads_shape(read.step) and read or nil
      for _, output in ipairs(is_view and read.step.outputs or {}) do
        links[#links + 1] = output or nil
      end
    end
  end
  return reads
end

---@param link Link|false|nil
---@return Link? unarranged what it is a rearrangement of
local function before_views(link)
  while link and link.maker and parts.VIEWS[link.maker.type] do
    link = link.maker.inputs[1]
  end
  return link or nil
end

---@param link Link|false|nil
---@return OnnxStep
local function maker_of(link)
  return (before_views(link) or {}).maker or { type = "", inputs = {} }
end

---@param link Link|false|nil
---@return boolean
local function is_normalized(link)
  local step = maker_of(link)
  local last = maker_of(step.inputs[2])
  local is_root = last.type == "Sqrt" or last.type == "Reciprocal" and maker_of(last.inputs[1]).type == "Sqrt"
  return step.type:find "Normalization$" ~= nil or (step.type == "Div" or step.type == "Mul") and is_root
end

---Whether a read is that of a layer's weight, or of the gain or the bias that follow one.
---@param read Read
---@param is_torch boolean whose linear layers keep the names of their biases and tables
---@return boolean
local function is_of_a_layer(read, is_torch)
  local step = read.step
  local other = step.inputs[3 - read.position]
  if step.type == "Mul" then
    return is_normalized(other)
  elseif step.type == "Add" then
    local before = maker_of(other)
    local is_scaled = before.type == "Mul" and (is_normalized(before.inputs[1]) or is_normalized(before.inputs[2]))
    local has_weight = before.type == "MatMul" or before.type == "Gemm" or before.type:find "^Conv" ~= nil
    return is_scaled or not is_torch and has_weight and (before_views(before.inputs[2]) or {}).tensor ~= nil
  end
  local is_table = step.type == "Gather" and read.position == 1 and not is_torch
  return is_table or registry.kind_of(read) == "weight" or step.type == "Einsum"
end

---Whether a read takes a mean from an input of the model, or divides one by a deviation.
---@param link Link
---@param read Read
---@return boolean
local function standardizes(link, read)
  local word = ({ Sub = "mean", Div = "std" })[read.step.type]
  if not (word and read.position == 2 and link.name:lower():find(word .. "$")) then
    return false
  end
  local x = before_views(read.step.inputs[1])
  while x and x.maker and (x.maker.type == "Sub" or x.maker.type == "Div" or x.maker.type == "Mul") do
    x = before_views(x.maker.inputs[1])
  end
  return x ~= nil and x.type ~= nil
end

---@param link Link
---@param is_torch boolean
---@return "parameter"|"buffer"|"constant" role
---@return Doubt?
local function role_of(link, is_torch)
  local reads, rank, summary = final_reads(link), #link.tensor.dims, parts.summary(link)
  local is_key = is_torch and not (is_folded(link) or matches(link.name, { "^.%d+$", "^./", "^.val_%d" }))
  local in_layer, is_fixed = false, not summary.is_finite
  for _, read in ipairs(reads) do
    local is_state = registry.kind_of(read) == "state"
    local may_learn = is_key and read.step.type ~= "BatchNormalization"
    is_fixed = is_fixed or is_state and not may_learn or standardizes(link, read)
    in_layer = in_layer or is_of_a_layer(read, is_torch)
  end
  local is_mask = rank > 2 and link.name:find "bias$" -- as GPT-2 calls its own
  local is_named = not is_mask and matches(link.name, is_torch and TORCH_NAMES or OTHER_NAMES)
  if is_fixed or not reads[1] then
    return "buffer"
  elseif link.name:find "%.[wb]_0$" or rank > 0 and (is_named or in_layer and not is_key) then
    return "parameter"
  elseif values.count(link.tensor.dims) == 1 and not is_key and not is_folded(link) then
    return "constant"
  end
  return "parameter", UNTOLD
end

---PyTorch's older exporter gives the name of each tensor that it merged to an Identity. Other tools leave no trace, but
---then only tensors that are still all ones or zeros are likely to be equal.
---@param graph Graph
---@param link Link
---@param is_torch boolean
---@return Link[]
local function split(graph, link, is_torch)
  local is_suspect = not is_torch and values.count(link.tensor.dims) > 1 and parts.summary(link).is_uniform
  local count = 0
  local list = parts.split(graph, link, function(read)
    count = count + 1
    return read.alias or is_suspect and count > 1 and ("%s_%d"):format(link.name, count) or link.name
  end, link.name)
  for index = 2, #list do
    list[index].name = list[index].group --[[@as string]]
  end
  return list
end

---The layer that reads a tensor. The exporter tells a layer's later calls by a number, as in `/fc_1/MatMul`.
---@param link Link
---@return string layer
---@return Link? bias the named one that is added to its result
local function layer_of(link)
  local step = link.reads[1].step
  local after = step.outputs[1] and step.outputs[1].reads[1]
  local bias = after and after.step.type == "Add" and after.step.inputs[3 - after.position]
  return step.name:match "^(.*)/" or step.name, bias and bias.tensor and not is_folded(bias) and bias or nil
end

---Settles whether two equal tensors that the older exporter has worked out come from one parameter.
---@param link Link
---@param first Link
---@param has_copies boolean whether the model has layers that began as copies of others
local function relate_folded(link, first, has_copies)
  local layer, bias = layer_of(link)
  local first_layer, first_bias = layer_of(first)
  local is_uniform = parts.summary(link).is_uniform
  local shares_bias, is_numbered = bias and bias == first_bias, layer:gsub("_%d+$", "") == first_layer
  local has_other_bias = bias and first_bias and bias.tensor ~= first_bias.tensor
  if shares_bias or has_other_bias and not is_uniform and not has_copies then
    parts.tie(link, first, false)
  elseif (is_numbered and not bias or not (is_uniform or has_copies)) and parts.tie(link, first, false) then
    link.doubt = { about = "tie", why = first.name }
  end
end

---An exporter that transposes a weight for one of its uses stores it twice. Numbers that were drawn or learned do not
---agree by chance.
---@param graph Graph
---@param is_torch boolean
local function tie_copies(graph, is_torch)
  local has_copies, alike = false, {}
  for _, link in ipairs(graph.tensors) do
    local is_named_part = link.whole ~= nil and link.role == "parameter" and not is_folded(link)
    has_copies = has_copies or is_named_part and not parts.summary(link).is_uniform
  end
  for _, link in ipairs(graph.tensors) do
    if link.role == "parameter" and not link.leader then
      local summary = parts.summary(link)
      local earlier = alike[summary.hash] or {}
      for _, other in ipairs(earlier) do
        if link.leader then
          break
        elseif is_torch and is_folded(link) and is_folded(other) and parts.are_equal(link, other) then
          relate_folded(link, other, has_copies)
        elseif not (summary.is_uniform or link.whole or parts.are_equal(link, other)) then
          parts.tie(link, other, true)
        end
      end
      local may_lead = not link.leader and (is_folded(link) or not summary.is_uniform) and #earlier < MAX_ALIKE
      earlier[#earlier + 1] = may_lead and link or nil
      alike[summary.hash] = earlier
    end
  end
end

---A linear layer's Gemm reads its weight by name. One that the older exporter has worked out, and that is no copy of a
---parameter, may be a masked weight or a buffer.
---@param graph Graph
local function doubt_computed(graph)
  for _, link in ipairs(graph.tensors) do
    if link.role == "parameter" and link.name:find "^onnx::Gemm" and not link.leader then
      link.doubt = link.doubt or COMPUTED
    end
  end
end

---@param graph Graph
function usage.assign_roles(graph)
  local is_torch = graph.model.producer_name == "pytorch"
  local has_initializers = is_torch
  for _, link in ipairs(graph.tensors) do
    has_initializers = has_initializers or link.is_initializer and link.uses.weight or false
  end
  for index = 1, #graph.tensors do
    local link, first = graph.tensors[index], nil
    local may_learn = parts.is_floats(link) and (link.is_initializer or not has_initializers) and not link.uses.import
    for _, part in ipairs(may_learn and split(graph, link, is_torch) or {}) do
      part.role, part.doubt = role_of(part, is_torch)
      if part.role == "parameter" and first and not is_torch then
        part.leader, part.doubt = first, part.doubt or { about = "tie", why = first.name }
      end
      first = first or part.role == "parameter" and part or nil
    end
  end
  tie_copies(graph, is_torch)
  doubt_computed(graph)
end

return usage
