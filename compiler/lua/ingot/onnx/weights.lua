-- A graph's stored tensors as parameters, buffers and constants. Which tensors a weights file holds depends on the ONNX
-- file alone, never on the options, so tied tensors are each kept, and stay equal by getting one gradient.
local check = require "ingot.check"
local core = require "ingot.core"
local marks = require "ingot.onnx.marks"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local parts = require "ingot.onnx.parts"
local registry = require "ingot.onnx.registry"
local usage = require "ingot.onnx.usage"
local values = require "ingot.onnx.values"

---What the user has said about tensors, and how to tell the user to.
---@class Answers
---@field frozen string[] Lua patterns, as are the next two
---@field trained string[]
---@field tied string[]
---@field spell fun(option: string, names: string[]): string the setting that answers for those, or with none for all
---@field describe fun(option: string, pattern: string): string as the user gave it

---@alias Stored table<Link, Value|Parameter>

local MAX_NAMED = 4

local weights = {}

---Quantized weights and their scales are compiled in, so that their arithmetic can be folded.
---@param link Link
---@return boolean
local function is_fixed(link)
  return link.tensor.is_fixed or link.uses.fixed or values.narrow_type(link.tensor.data_type) ~= nil
end

---Whether a tensor has the form of a weight, whatever its role. Those are in every weights file.
---@param link Link
---@return boolean
local function looks_learned(link)
  local uses, shape = link.uses, link.tensor.dims
  local is_large = values.count(shape) > 1 or #shape > 0 and (uses.weight or uses.addend or uses.state)
  return parts.is_floats(link) and is_large and link.is_initializer and not uses.import or false
end

---@param link Link
---@return boolean
local function is_always_saved(link)
  return not link.whole
    and not is_fixed(link)
    and not link.is_restored
    and (looks_learned(link) or values.count(link.tensor.dims) > values.LIMIT)
end

---@param link Link
---@return boolean
local function is_needed_at_import(link)
  for _, read in ipairs(link.reads) do
    if read.step.is_early or registry.AT_IMPORT[registry.kind_of(read)] then
      return true
    end
  end
  return false
end

---@param link Link
---@return Value|Parameter
local function load_tensor(link)
  local proto, whole = assert(link.tensor), link.whole or link
  local dtype, shape = values.supported_type(proto.data_type), proto.dims
  registry.supports(#shape <= core.max_rank, "a tensor of rank %d", #shape)
  local storage, held = values.narrow_type(proto.data_type), parts.is_floats(link) and "float" or "int"
  if is_fixed(link) and values.count(shape) > values.LIMIT and dtype ~= "bool" and not link.uses.import then
    return core.data(storage or held, shape, core.onnx_contents(proto.stored))
  elseif is_fixed(link) then
    return values.known(dtype, shape, core.onnx_numbers(proto.stored), storage)
  end
  local learns = link.role == "parameter" and not is_needed_at_import(link)
  if not learns and not is_always_saved(whole) then
    return values.known(dtype, shape, core.onnx_numbers(proto.stored))
  end
  local stored = learns and parameter.new(shape) or parameter.buffer(shape, 0, held)
  stored.contents = core.onnx_contents(proto.stored)
  stored.is_optional = not is_always_saved(link) or dtype == "double"
  stored.has_optional_state = stored.is_optional or not looks_learned(link) or link.uses.state or false
  return stored
end

---Gives each saved tensor a name of its own, first to those that every file has.
---@param graph Graph
---@param stored Stored
---@return table<string, Parameter>
local function name_tensors(graph, stored)
  local members = {}
  for _, is_optional in ipairs { false, true } do
    for _, link in ipairs(graph.tensors) do
      local tensor = stored[link] --[[@as Parameter]]
      if parameter.is(tensor) and tensor.is_optional == is_optional then
        local name, count = link.name, 1
        while members[name] or name == "__metadata__" or name == "forward" do
          count = count + 1
          name = is_optional and ("%s_%d"):format(link.name, count) or name .. "_"
        end
        link.name, members[name] = is_optional and name or link.name, tensor
        tensor.source = link.whole and is_always_saved(link.whole) and stored[link.whole] or false
      end
    end
  end
  return members
end

---@param graph Graph
---@param answers Answers
---@param option string
---@param pattern string
---@return Link[]
local function matching(graph, answers, option, pattern)
  local found, is_lost = {}, false
  for _, link in ipairs(graph.tensors) do
    found[#found + 1] = link.name:find(pattern) and link or nil
  end
  for index = #graph.lost, 1, -1 do
    if option == "frozen" and graph.lost[index]:find(pattern) then
      is_lost = table.remove(graph.lost, index)
    end
  end
  check.that(found[1] or is_lost, "no initializer matches %s", answers.describe(option, pattern))
  return found
end

---@param graph Graph
---@param stored Stored
---@param answers Answers
local function apply_answers(graph, stored, answers)
  local frozen = {}
  for _, pattern in ipairs(answers.frozen) do
    for _, link in ipairs(matching(graph, answers, "frozen", pattern)) do
      if link.doubt and link.doubt.about == "tie" then
        link.leader = nil
      elseif link.doubt and parameter.is(stored[link]) then
        stored[link].is_buffer = true
      end
      frozen[link.leader or link], link.doubt = true, nil
    end
  end
  for _, pattern in ipairs(answers.tied) do
    local has_equal = false
    for _, link in ipairs(matching(graph, answers, "tied", pattern)) do
      has_equal = has_equal or link.leader ~= nil
      link.doubt = link.doubt and link.doubt.about ~= "tie" and link.doubt or nil
    end
    check.that(has_equal, "no copy of another tensor matches %s", answers.describe("tied", pattern))
  end
  for _, pattern in ipairs(answers.trained) do
    local found, was_asked = matching(graph, answers, "trained", pattern), false
    for _, link in ipairs(found) do
      was_asked = was_asked or link.role == "parameter"
      link.leader, link.doubt = not (link.doubt and link.doubt.about == "tie") and link.leader or nil, nil
    end
    for _, link in ipairs(was_asked and {} or found) do
      local tensor = stored[link] --[[@as Parameter]]
      check.that(parameter.is(tensor) and parts.is_floats(link), "'%s' is a constant, so it cannot train", link.name)
      tensor.is_buffer = false
    end
  end
  for _, link in ipairs(graph.tensors) do
    if frozen[link.leader or link] and parameter.is(stored[link]) then
      stored[link].frozen, link.doubt = true, nil
    end
  end
end

---@param names string[]
---@param answers Answers
---@param doubt Doubt
---@return string
local function question(names, answers, doubt)
  local shown = { table.unpack(names, 1, math.min(#names, MAX_NAMED)) }
  local list = "'" .. table.concat(shown, "', '") .. "'"
  list = #names > #shown and ("%s and %d more"):format(list, #names - #shown) or list
  local function say(option)
    return answers.spell(option, #names <= MAX_NAMED and names or {})
  end
  if doubt.about == "tie" then
    local format = "is %s tied to '%s', or only equal to it? Say %s or %s"
    return format:format(list, doubt.why, say "tied", say "trained")
  elseif doubt.about == "lost" then
    local format = "the exporter dropped %s from the graph: export with optimize=False, or train without, with %s"
    return format:format(list, answers.spell("frozen", names))
  end
  return ("should %s train (%s)? Say %s or %s, or share the names out"):format(
    list,
    doubt.why,
    say "trained",
    say "frozen"
  )
end

---Leaves a question on each parameter that is in doubt, which names all that are for the same reason.
---@param graph Graph
---@param stored Stored
---@param answers Answers
local function ask(graph, stored, answers)
  local names, asked, texts = {}, {}, {}
  for _, link in ipairs(graph.tensors) do
    local tensor = stored[link] --[[@as Parameter]]
    if parameter.is(tensor) and not tensor.is_buffer then
      asked[#asked + 1] = link
      if link.doubt then
        names[link.doubt.why] = names[link.doubt.why] or {}
        table.insert(names[link.doubt.why], link.name)
      end
    end
  end
  local of_all = graph.lost[1] and question(graph.lost, answers, { about = "lost", why = "" }) or false
  for _, link in ipairs(asked) do
    local doubt = link.doubt
    if doubt then
      texts[doubt.why] = texts[doubt.why] or question(names[doubt.why], answers, doubt)
    end
    stored[link].question = graph.obstacle or doubt and texts[doubt.why] or of_all
  end
end

---@param graph Graph
---@param answers Answers
---@return Stored
---@return table members
function weights.load(graph, answers)
  local stored = {}
  for _, link in ipairs(graph.tensors) do
    check.that(utf8.len(link.name), "malformed: the name of a tensor is not UTF-8")
    if parts.is_floats(link) then
      registry.concerning(("the tensor '%s'"):format(link.name), core.onnx_contents, link.tensor.stored)
    end
  end
  if not marks.assign_roles(graph) then
    usage.assign_roles(graph)
  end
  for _, link in ipairs(graph.tensors) do
    stored[link] = registry.concerning(("the tensor '%s'"):format(link.name), load_tensor, link)
  end
  local members = name_tensors(graph, stored)
  apply_answers(graph, stored, answers)
  ask(graph, stored, answers)
  for _, link in ipairs(graph.tensors) do
    local tensor = stored[link] --[[@as Parameter]]
    if not (parameter.is(tensor) and parameter.is(stored[link.leader or link])) then
      link.leader, link.repeats = nil, nil
    elseif link.leader then
      tensor.norm_weight = 0
    end
    for _, axis in ipairs(link.repeats or {}) do
      tensor.norm_weight = tensor.norm_weight / link.tensor.dims[axis + 1]
    end
  end
  return stored, members
end

---@param x Tensor in the shape of a link or its leader
---@param link Link
---@param shape Shape that of the other
---@return Tensor
local function rearranged(x, link, shape)
  return link.is_transposed and x:transpose(0, 1) or x:reshape(shape)
end

---Makes every use of a tensor, or of one that is tied to it, add to one gradient, which they all get.
---@param leader Link
---@param followers Link[]
---@param found table<Link, Tensor> changed
local function share_gradient(leader, followers, found)
  local tensors, shape = { found[leader] }, leader.tensor.dims
  for index, link in ipairs(followers) do
    tensors[index + 1] = found[link]
  end
  found[leader] = core.custom(tensors[1], tensors, function(gradient)
    local repeats = leader.repeats or {}
    local gradients = { repeats[1] and gradient:sum(repeats, { keepdim = true }):expand(shape) or gradient }
    for index, link in ipairs(followers) do
      gradients[index + 1] = rearranged(gradients[1], link, link.tensor.dims)
    end
    return table.unpack(gradients)
  end)
  for _, link in ipairs(followers) do
    found[link] = core.custom(found[link], { found[leader] }, function(gradient)
      return rearranged(gradient, link, shape)
    end)
  end
end

---The stored tensors as values of the current trace.
---@param graph Graph
---@param stored Stored
---@param found table<Link, Value> added to
---@param is_probe boolean whether inputs of the same shapes will do
function weights.read(graph, stored, found, is_probe)
  local followers = {}
  for _, link in ipairs(graph.tensors) do
    local value = stored[link]
    local dtype = parts.is_floats(link) and "float" or values.type_of(link.tensor.data_type) --[[@as Dtype]]
    if parameter.is(value) then
      value = is_probe and core.input(link.name, dtype == "float" and dtype or "int", link.tensor.dims) or value
      value = operand.to(value --[[@as Tensor]], dtype)
    end
    found[link] = value
    if link.leader then
      followers[link.leader] = followers[link.leader] or {}
      table.insert(followers[link.leader], link)
    end
  end
  for _, link in ipairs(graph.tensors) do
    if followers[link] or link.repeats and not link.leader then
      share_gradient(link, followers[link] or {}, found --[[@as table<Link, Tensor>]])
    end
  end
end

return weights
