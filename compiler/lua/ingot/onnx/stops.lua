-- Where gradients stop: at `detach()`, and at an embedding's `padding_idx`. ONNX cannot say either, but the calls
-- that PyTorch's newer exporter notes on its nodes do.
local parts = require "ingot.onnx.parts"

local stops = {}

-- Calls of which the operator takes the tensors in the same order.
local IN_ORDER = {}
for name in
  ("add sub mul div pow minimum maximum where cat matmul mm bmm linear conv1d conv2d convolution"):gmatch "%S+"
do
  IN_ORDER[name] = true
end

---@param proto table a GraphProto
---@return table<string, boolean> detached the values that are so by an Identity, as in a file that was not optimized
local function find_identities(proto)
  local detached = {}
  for _, node in ipairs(proto.node) do
    if node.op_type == "Identity" and node.output[1] then
      detached[node.output[1]] = (parts.call_of(node) or ""):find "aten%.detach" and true
        or detached[node.input[1] or ""]
    end
  end
  return detached
end

---The reads by which computed values enter a call.
---@param steps OnnxStep[]
---@return Read[]
local function entering(steps)
  local inside, reads = {}, {}
  for _, step in ipairs(steps) do
    inside[step] = true
    for _, read in ipairs(step.reads) do
      local link = step.inputs[read.position] --[[@as Link]]
      reads[#reads + 1] = not link.tensor and not inside[link.maker] and read or nil
    end
  end
  return reads
end

---Marks the reads of a call's detached arguments, whose own nodes the exporter has removed.
---@param text string
---@param steps OnnxStep[]
---@param is_plain table<string, boolean> the arguments that need no mark: stored tensors, and values of an Identity
---@return boolean told
local function mark_detached(text, steps, is_plain)
  local listed, detached, others, position = text:match "%(args = (.*)" or "", {}, {}, 0
  for argument in listed:gmatch "%%([%w_]+)" do
    position = position + 1
    if not is_plain[argument] then
      table.insert(argument:find "^detach[_%d]*$" and detached or others, { name = argument, position = position })
    end
  end
  if not detached[1] then
    return true
  elseif #steps == 1 and #steps[1].reads == position and IN_ORDER[text:match "aten%.([%w_]+)" or ""] then
    for _, argument in ipairs(detached) do
      steps[1].reads[argument.position].is_detached = true
    end
    return true
  end
  local rest, counts = {}, {}
  for _, read in ipairs(entering(steps)) do
    rest[read] = read.alias or read.step.inputs[read.position].name
    counts[rest[read]] = (counts[rest[read]] or 0) + 1
  end
  for _, argument in ipairs(others) do
    if counts[argument.name] ~= 1 then
      return false
    end
    counts[argument.name] = nil
  end
  for read, name in pairs(rest) do
    read.is_detached = read.is_detached or counts[name] ~= nil
  end
  return true
end

---@param signature Signature
---@param graph Graph
function stops.mark(signature, graph)
  local detached, texts, calls = find_identities(graph.model.graph), {}, {}
  local is_plain = setmetatable({}, {
    __index = function(_, name)
      return detached[name] or signature.by_argument[name] or signature.stored[name]
    end,
  })
  for _, step in ipairs(graph.every_step) do
    local text = parts.call_of(step.node) or ""
    texts[#texts + 1], calls[text] = not calls[text] and text or nil, calls[text] or {}
    table.insert(calls[text], step)
    for _, read in ipairs(step.reads) do
      read.is_detached = detached[read.alias or ""]
    end
    if step.type == "Gather" then
      step.attributes.padding_idx = tonumber(text:match "aten%.embedding%.default%]%(args = %([^,]*,[^,]*, (%d+)" or "")
    end
  end
  for _, text in ipairs(texts) do
    if not mark_detached(text, calls[text], is_plain) then
      local format = "the exporter dropped a detach() before '%s': export with optimize=False"
      graph.obstacle = format:format(calls[text][1].name)
    end
  end
end

return stops
