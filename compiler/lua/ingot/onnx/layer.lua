-- An ONNX graph as a layer: its stored tensors become parameters, buffers or constants, and a call runs its steps.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local integers = require "ingot.onnx.integers"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local read_graph = require "ingot.onnx.graph"
local registry = require "ingot.onnx.registry"
local scope = require "ingot.scope"
local values = require "ingot.onnx.values"

local layer = {}

---Runs `body`, and puts `subject` before the cause of any failure.
---@generic T
---@param subject string
---@param body fun(...: any): T
---@param ... any
---@return T
local function concerning(subject, body, ...)
  local succeeded, result = pcall(body, ...)
  check.that(succeeded, "%s: %s", subject, result)
  return result
end

---@param link Link
---@param frozen string[]
---@return Known|Parameter
local function load_tensor(link, frozen)
  local proto, uses = assert(link.tensor), link.uses
  local dtype, shape = values.supported_type(proto.data_type), proto.dims
  local count = values.count(shape)
  registry.supports(#shape <= core.max_rank, "a tensor of rank %d", #shape)
  local is_learned = count > 1 or count == 1 and #shape > 0 and (uses.weight or uses.addend or uses.state)
  local is_weight = is_learned and link.is_initializer and dtype == "float" and not uses.import
  if count <= values.LIMIT and not is_weight then
    return values.known(dtype, shape, core.onnx_numbers(proto.stored))
  end
  local contents = core.onnx_contents(proto.stored)
  local stored = is_weight and not uses.state and parameter.new(shape)
    or parameter.buffer(shape, 0, dtype == "float" and "float" or "int")
  stored.contents = contents
  for _, pattern in ipairs(frozen) do
    stored.frozen = stored.frozen or link.name:find(pattern) ~= nil
  end
  return stored
end

---@param link Link
---@return Dtype
---@return (integer|string|false)[]? dimensions each fixed, named or neither; nil if not even the rank is declared
function layer.declared(link)
  local declared = link.type.tensor_type
  local dimensions = declared.shape and {}
  for position, dimension in ipairs(declared.shape and declared.shape.dim or {}) do
    local extent, name = dimension.dim_value or -1, dimension.dim_param or ""
    dimensions[position] = extent >= 0 and extent or name ~= "" and name
  end
  local dtype = values.supported_type(declared.elem_type) --[[@as Dtype]]
  return dtype, dimensions
end

---@param link Link
---@param x any
---@return Tensor
local function checked_input(link, x)
  check.that(x ~= nil, "the input '%s' is missing", link.name)
  x = operand.tensor(x)
  local dtype, dimensions = layer.declared(link)
  check.that(dtype ~= "int" or x:dtype() ~= "float", "the input '%s' takes ints: declare it with nn.int", link.name)
  registry.supports(x:dim() <= core.max_rank, "a tensor of rank %d", x:dim())
  local shape, texts = x:sizes(), {}
  local fits, only_batch = not dimensions or #dimensions == #shape, dimensions and #dimensions == #shape
  for position, dimension in ipairs(dimensions or {}) do
    local agrees = type(dimension) ~= "number" or dimension == shape[position]
    fits, only_batch, texts[position] = fits and agrees, only_batch and (agrees or position == 1), dimension or "?"
  end
  if not fits then
    local hint = only_batch and ": use that batch, or export the model with a dynamic first axis" or ""
    check.fail("the input '%s' is %s, but got %s%s", link.name, check.shape_text(texts), check.shape_text(shape), hint)
  end
  return x:to(dtype)
end

---@param kind string
---@param link Link
---@param value Value
---@return any
local function as_argument(kind, link, value)
  check.that(check.is_plain(value) == (kind == "sequence"), "the input '%s' is of the wrong kind", link.name)
  if kind == "value" or kind == "addend" or kind == "sequence" then
    return value
  elseif not registry.AT_IMPORT[kind] then
    return values.tensor(value)
  end
  check.that(values.is_known(value), "the input '%s' is not supported unless it is known at import", link.name)
  check.that(kind ~= "integers" or value:dtype() == "int", "the input '%s' must be integers", link.name)
  return kind == "known" and value or (value --[[@as Known]]).items
end

local run_body

---@param step OnnxStep
---@param found table<Link, Value>
local function run_step(step, found)
  local operator, arguments = registry.operators[step.type], {}
  for position = 1, math.max(#step.inputs, operator.required) do
    local link, kind = step.inputs[position], registry.kind(operator, position)
    check.that(link or position > operator.required and not operator.repeats, "input %d is missing", position - 1)
    if link then
      registry.supports(kind, "input %d, '%s',", position - 1, link.name)
      arguments[position] = as_argument(kind --[[@as string]], link, found[link])
    end
  end
  step.attributes.run = next(step.bodies) and function(body)
    return run_body(body, found)
  end
  local results = { operator.run(step.attributes, table.unpack(arguments, 1, #step.inputs)) }
  integers.note_width(step)
  results[1] = integers.checked(step, operator.run, arguments, results[1])
  for position, link in ipairs(step.outputs) do
    if link and link.needed then
      local result = results[position]
      registry.supports(result, "output %d, '%s',", position - 1, link.name)
      local rank = check.is_plain(result) and 0 or result:dim()
      registry.supports(rank <= core.max_rank, "a tensor of rank %d", rank)
      found[link] = result
    end
  end
end

---@param body Body
---@param found table<Link, Value>
---@return Value ...
function run_body(body, found)
  for _, step in ipairs(body.steps) do
    -- A path ends up in comments of the generated C.
    local name = step.name:gsub("^/", ""):gsub("[^%w_.:/-]", "_")
    core.within(scope.path .. "." .. name, step.type, nil, run_step, step, found)
  end
  local results = {}
  for position, link in ipairs(body.outputs) do
    results[position] = found[link]
  end
  return table.unpack(results)
end

---@param graph Graph
---@param stored table<Link, Known|Parameter>
---@param ... any the inputs in order, or one table of them
---@return Tensor ...
local function run_graph(graph, stored, ...)
  local given, found = check.is_plain((...)) and ... or { ... }, {}
  check.that(#given <= #graph.inputs, "takes %d inputs but got %d", #graph.inputs, #given)
  for position, link in ipairs(graph.inputs) do
    found[link] = checked_input(link, given[position] or given[link.name] or given[fields.key_like(link.name)])
  end
  for _, link in ipairs(graph.tensors) do
    local value = stored[link]
    local dtype = values.type_of(link.tensor.data_type) --[[@as Dtype]]
    found[link] = parameter.is(value) and operand.to(value --[[@as Tensor]], dtype) or value
  end
  local results = {}
  for position, result in ipairs { run_body(graph, found) } do
    registry.supports(not check.is_plain(result), "an output of type sequence")
    results[position] = values.tensor(result)
  end
  return table.unpack(results)
end

---PyTorch's older exporter stores equal tensors once, tied or not, and names the others with an Identity.
---@param graph Graph
---@param stored table<Link, Known|Parameter>
local function warn_of_merged_tensors(graph, stored)
  for _, link in ipairs(graph.tensors) do
    local tensor = stored[link] --[[@as Parameter]]
    local is_learned = parameter.is(tensor) and not tensor.frozen and (not tensor.is_buffer or link.uses.weight)
    if is_learned and link.second_name then
      local names = check.show(link.name) .. " and " .. check.show(link.second_name)
      core.warn(names .. " are one tensor; to train them apart, export with keep_initializers_as_inputs=True")
      return
    end
  end
end

---@param graph Graph
---@param frozen string[]
---@return Module
function layer.new(graph, frozen)
  local stored, members = {}, {}
  function members.forward(_, ...)
    return run_graph(graph, stored, ...)
  end
  for _, link in ipairs(graph.tensors) do
    check.that(utf8.len(link.name), "malformed: the name of a tensor is not UTF-8")
    stored[link] = concerning(("the tensor '%s'"):format(link.name), load_tensor, link, frozen)
    local name = link.name
    while members[name] or name == "__metadata__" do
      name = name .. "_"
    end
    members[name] = parameter.is(stored[link]) and stored[link] or nil
  end
  warn_of_merged_tensors(graph, stored)
  return module.new("onnx", members)
end

---@param list any
---@param name string
---@return string[]
local function strings(list, name)
  for _, item in ipairs(check.list(list, name)) do
    check.that(type(item) == "string", "each item of %s must be a string, not %s", name, check.show(item))
  end
  return list
end

---@param path string
---@param options? { outputs?: string[], frozen?: string[] }
---@return Module
function layer.open(path, options)
  check.that(type(path) == "string", "the path must be a string, not %s", check.show(path))
  options = check.options(options, { outputs = check.NONE, frozen = {} })
  local outputs, frozen = options.outputs and strings(options.outputs, "outputs"), strings(options.frozen, "frozen")
  local graph = concerning(path, read_graph, path, outputs)
  for _, pattern in ipairs(frozen) do
    local matched = false
    for _, link in ipairs(graph.tensors) do
      matched = matched or link.name:find(pattern) ~= nil
    end
    check.that(matched, "%s: no initializer matches the pattern %s in frozen", path, check.show(pattern))
  end
  return concerning(path, layer.new, graph, frozen)
end

return layer
