-- An ONNX graph as a layer, a call of which runs its steps.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local integers = require "ingot.onnx.integers"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local read_graph = require "ingot.onnx.graph"
local registry = require "ingot.onnx.registry"
local scope = require "ingot.scope"
local values = require "ingot.onnx.values"
local weights = require "ingot.onnx.weights"

local F = library.F

local layer = {}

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

---@class Scaling
---@field scale number
---@field zero_point integer

---@param link Link|false|nil
---@return number?
local function stored_number(link)
  return link and link.tensor and values.count(link.tensor.dims) == 1 and core.onnx_numbers(link.tensor.stored)[1]
    or nil
end

---How a port's ints are stored, and what they stand for. TFLite declares that, and ONNX shows it by dequantizing them.
---@param link Link
---@return NarrowType?
---@return Scaling?
function layer.narrow(link)
  local declared = (link.type or link.declared or {}).tensor_type or {}
  local storage, read = values.narrow_type(declared.elem_type), link.reads[1]
  local step = storage and link.type and read and read.position == 1 and read.step
  local scale = step and step.type:find "DequantizeLinear$" and stored_number(step.inputs[2])
  local zero_point = step and (not step.inputs[3] and 0 or stored_number(step.inputs[3]))
  return storage,
    scale and zero_point and { scale = scale, zero_point = zero_point } or storage and declared.quantization
end

---@param link Link
---@param x any
---@return Tensor
local function checked_input(link, x)
  check.that(x ~= nil, "the input '%s' is missing", link.name)
  x = operand.tensor(x)
  local dtype, dimensions = layer.declared(link)
  local storage, quantization = layer.narrow(link)
  if quantization and x:dtype() == "float" then
    x = F.quantize(x, quantization.scale, quantization.zero_point, { dtype = storage, rounding = "away" })
  end
  check.that(
    dtype ~= "int" or x:dtype() ~= "float",
    "the input '%s' takes ints: declare it with nn.%s",
    link.name,
    storage or "int"
  )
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
  x = storage and values.storage(x) == storage and x or x:to(storage or dtype)
  fields.quantizations[x] = quantization
  return x
end

---@param kind string
---@param link Link
---@param value Value
---@return any
local function as_argument(kind, link, value)
  check.that(check.is_plain(value) == (kind == "sequence"), "the input '%s' is of the wrong kind", link.name)
  if registry.AS_GIVEN[kind] then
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
  for _, read in ipairs(step.reads) do
    local x = arguments[read.position]
    arguments[read.position] = read.is_detached and core.is_tensor(x) and x:detach() or x
  end
  step.attributes.run = next(step.bodies)
    and function(body, ...)
      check.that(
        #body.inputs == select("#", ...),
        "an inner graph takes %d inputs, not %d",
        #body.inputs,
        select("#", ...)
      )
      for position, link in ipairs(body.inputs) do
        found[link] = select(position, ...)
      end
      return run_body(body, found)
    end
  local results = { operator.run(step.attributes, table.unpack(arguments, 1, #step.inputs)) }
  integers.note_width(step)
  integers.keep_narrow(step, arguments, results)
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
---@param stored Stored
---@param ... any the inputs in order, or one table of them
---@return Tensor ... dequantized if floats were given for a quantized input
local function run_graph(graph, stored, ...)
  local given, found = check.is_plain((...)) and ... or { ... }, {}
  check.that(#given <= #graph.inputs, "takes %d inputs but got %d", #graph.inputs, #given)
  local converts = false
  for position, link in ipairs(graph.inputs) do
    local x = given[position] or given[link.name] or given[fields.key_like(link.name)]
    found[link] = checked_input(link, x)
    converts = converts or fields.quantizations[found[link]] ~= nil and operand.tensor(x):dtype() == "float"
  end
  weights.read(graph, stored, found)
  local results = {}
  for position, result in ipairs { run_body(graph, found) } do
    registry.supports(not check.is_plain(result), "an output of type sequence")
    local y = values.tensor(result)
    local quantization = select(2, layer.narrow(graph.outputs[position])) or fields.quantizations[y]
    fields.quantizations[y] = quantization
    results[position] = converts and quantization and F.dequantize(y, quantization.scale, quantization.zero_point) or y
  end
  return table.unpack(results)
end

---@param graph Graph
---@param answers Answers
---@return Module
function layer.new(graph, answers)
  local stored, members = weights.load(graph, answers)
  function members.forward(_, ...)
    return run_graph(graph, stored, ...)
  end
  return module.new(graph.format, members)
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

---@param option string
---@param names string[]
---@return string
local function spell_option(option, names)
  local patterns = {}
  for index, name in ipairs(names) do
    patterns[index] = "^" .. name:gsub("[%^$()%%.[%]*+?-]", "%%%0") .. "$"
  end
  return ('nn.onnx\'s %s = { "%s" }'):format(option, names[1] and table.concat(patterns, '", "') or ".")
end

---@param option string
---@param pattern string
---@return string
local function describe_option(option, pattern)
  return ("the pattern %s in %s"):format(check.show(pattern), option)
end

---@param path string
---@param options? OnnxOptions
---@param format ModelFormat
---@return Module
function layer.open(path, options, format)
  check.that(type(path) == "string", "the path must be a string, not %s", check.show(path))
  options = check.options(options, { outputs = check.NONE, frozen = {}, trained = {}, tied = {} })
  local answers = {
    frozen = strings(options.frozen, "frozen"),
    trained = strings(options.trained, "trained"),
    tied = strings(options.tied, "tied"),
    spell = spell_option,
    describe = describe_option,
  }
  local graph =
    registry.concerning(path, read_graph, path, format, options.outputs and strings(options.outputs, "outputs"))
  return registry.concerning(path, layer.new, graph, answers)
end

return layer
