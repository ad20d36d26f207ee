-- An ONNX graph as a layer, a call of which runs its steps.
local Runner = require "ingot.onnx.runner"
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local ports = require "ingot.onnx.ports"
local read_graph = require "ingot.onnx.graph"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"
local weights = require "ingot.onnx.weights"

local F = library.F

local layer = {}

---@param link Link
---@param x any
---@return Tensor
local function checked_input(link, x)
  check.that(x ~= nil, "the input '%s' is missing", link.name)
  x = operand.tensor(x)
  local dtype, dimensions = ports.declared(link)
  local storage, quantization = ports.narrow(link)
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

---@class OnnxCall
---@field outputs Tensor[] dequantized if floats were given for a quantized input
---@field padded table<integer, Padded> by output
---@field found table<Link, Value>

---@param graph Graph
---@param stored Stored
---@param given table the inputs, in order or by name
---@param is_probe boolean whether only the flow of rows matters, so that the weights are not read
---@return OnnxCall
function layer.call(graph, stored, given, is_probe)
  check.that(#given <= #graph.inputs, "takes %d inputs but got %d", #graph.inputs, #given)
  local runner, inputs, converts = Runner.new(is_probe), {}, false
  for position, link in ipairs(graph.inputs) do
    local x = given[position] or given[link.name] or given[fields.key_like(link.name)]
    inputs[position] = values.is_known(x) and x or checked_input(link, x)
    converts = converts or fields.quantizations[inputs[position]] ~= nil and operand.tensor(x):dtype() == "float"
  end
  weights.read(graph, stored, runner.found, is_probe)
  local call = { outputs = {}, padded = {}, found = runner.found }
  for position, result in ipairs(runner:run(graph, inputs)) do
    local link = graph.outputs[position]
    registry.supports(not check.is_plain(result), "an output of type sequence")
    local y = values.tensor(result)
    y, call.padded[position] = runner.counts:settle(link, y)
    local quantization = select(2, ports.narrow(link)) or fields.quantizations[y]
    fields.quantizations[y] = quantization
    call.outputs[position] = converts and quantization and F.dequantize(y, quantization.scale, quantization.zero_point)
      or y
  end
  return call
end

---@param graph Graph
---@param answers Answers
---@return Module
local function new_layer(graph, answers)
  local stored, members = weights.load(graph, answers)
  function members.forward(_, ...)
    local call = layer.call(graph, stored, check.is_plain((...)) and ... or { ... }, false)
    for _, padded in pairs(call.padded) do
      table.insert(call.outputs, padded.count)
    end
    return table.unpack(call.outputs)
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
  return registry.concerning(path, new_layer, graph, answers)
end

return layer
