-- Defines TFLite's operators. Each is written once, for floats: its quantized inputs are dequantized for it, and its
-- results are given their activation and quantized. The compiler then folds that into integer arithmetic.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

---@class Quantization
---@field type string
---@field scales number[] one, or one for each index along the axis
---@field zero_points integer[]
---@field axis integer

---One use of an operator: its options by name, and these.
---@class TfliteCall: { [string]: any }
---@field inputs Quantization[] false for a tensor that has none, as in the next
---@field outputs Quantization[]
---@field type any the name of the type of its first output
---@field node Attributes

---@class Builtin
---@field signature string as in ingot/onnx/registry.lua
---@field options? string the fields in order, each as name:format or name:format=default. A format of "v" is a list
---@field run fun(call: TfliteCall, ...: any): ...
---@field moves? boolean it only rearranges its input, whose ints need no converting
---@field is_untyped? boolean its inputs and results pass as they are
---@field bias? integer the input that is in units of the first one's scale times the second one's
---@field exact? fun(call: TfliteCall, ...: any): Tensor? the ints of its result, where TFLite has a formula for them
---@field rounding? Rounding "twice" unless given

local builtin = {}

local F = library.F

---@type table<string, Builtin>
local definitions = {}

-- The bounds of each fused activation that is a clamp.
builtin.CLAMPS = { [0] = {}, { 0 }, { -1, 1 }, { 0, 6 } }
local TANH = 4

---@param name string of an operator
---@param flat FlatTable? its options
---@return TfliteCall
function builtin.read_options(name, flat)
  local call, field = {}, 0
  for key, format, default in (definitions[name] and definitions[name].options or ""):gmatch "(%S+):(%w+)=?(%d*)" do
    if format == "v" then
      call[key] = flat and flat:numbers(field, "i4") or {}
    else
      call[key] = flat and flat:number(field, format, tonumber(default)) or tonumber(default) or 0
    end
    field = field + 1
  end
  return call
end

---@param quantization Quantization|false|nil
---@return { scale: number, zero_point: integer }? # nil unless it has one scale
function builtin.single(quantization)
  if quantization and #quantization.scales == 1 then
    return { scale = quantization.scales[1], zero_point = quantization.zero_points[1] }
  end
end

---@param dtype Dtype
---@param list number[]
---@return Tensor|number
local function number_or_vector(dtype, list)
  return #list == 1 and list[1] or core.data(dtype, { #list }, list)
end

---@param x Value
---@param quantization Quantization
---@return Tensor
local function dequantize(x, quantization)
  local scales, zero_points = quantization.scales, quantization.zero_points
  local options = { axis = #scales > 1 and quantization.axis or nil }
  return F.dequantize(
    values.tensor(x),
    number_or_vector("float", scales),
    number_or_vector("int", zero_points),
    options
  )
end

---@param x Value
---@param activation integer?
---@return Value
function builtin.activate(x, activation)
  local bounds = builtin.CLAMPS[activation or 0]
  registry.supports(bounds or activation == TANH, "the fused activation %s", activation)
  if not bounds then
    return values.tensor(x):tanh()
  elseif bounds[2] then
    return values.tensor(x):clamp(bounds[1], bounds[2])
  end
  return bounds[1] and values.tensor(x):relu() or x
end

---The scale that a file gives a bias is rounded, and TFLite does not read it.
---@param definition Builtin
---@param call TfliteCall
---@param arguments any[] changed
local function dequantize_inputs(definition, call, arguments)
  local input, weight = builtin.single(call.inputs[1]), call.inputs[2]
  for position, quantization in ipairs(call.inputs) do
    local x = arguments[position]
    if x and position == definition.bias and input and weight and x:dtype() == "int" then
      arguments[position] = values.tensor(x):float() * number_or_vector("float", weight.scales) * input.scale
    elseif x and quantization and not check.is_plain(x) then
      arguments[position] = dequantize(x, quantization)
    end
  end
end

---Gives the ints of an exact formula the gradient of the operator on floats.
---@param definition Builtin
---@param call TfliteCall
---@param arguments any[]
---@param exact Tensor
---@return Tensor
local function with_gradient(definition, call, arguments, exact)
  local tensors, positions, output = {}, {}, call.outputs[1]
  for position, x in ipairs(arguments) do
    if core.is_tensor(x) then
      tensors[#tensors + 1], positions[#positions + 1] = x, position
    end
  end
  return core.custom(exact, tensors, function(gradient, _, ...)
    local floats, steps = { table.unpack(arguments) }, { ... }
    dequantize_inputs(definition, call, floats)
    for index, position in ipairs(positions) do
      steps[index] = core.alias(steps[index]:float())
      floats[position] = (steps[index] - call.inputs[position].zero_points[1]) * call.inputs[position].scales[1]
    end
    local y = values.tensor(builtin.activate(definition.run(call, table.unpack(floats)), call.activation))
    y = (y / output.scales[1] + output.zero_points[1]):clamp(table.unpack(values.NARROW[output.type]))
    return table.unpack(core.gradients(y, gradient, steps))
  end)
end

---@param definition Builtin
---@param call TfliteCall
---@param ... any
---@return Value ...
local function run(definition, call, ...)
  local arguments, output = table.pack(...), builtin.single(call.outputs[1])
  local exact = output and definition.exact and definition.exact(call, ...)
  if exact then
    exact = with_gradient(definition, call, arguments, exact)
    fields.quantizations[exact] = output
    return exact
  end
  local keeps_ints = definition.moves and output
  if not keeps_ints then
    dequantize_inputs(definition, call, arguments)
  end
  local results = { definition.run(call, table.unpack(arguments, 1, arguments.n)) }
  for position, result in ipairs(results) do
    local quantization = call.outputs[position]
    results[position] = builtin.activate(result, call.activation)
    if quantization then
      local single, dtype = builtin.single(quantization), quantization.type
      registry.supports(single and values.NARROW[dtype], "a result of %s with %d scales", dtype, #quantization.scales)
      ---@cast single -?
      local y, options = values.tensor(results[position]), { dtype = dtype, rounding = definition.rounding or "twice" }
      results[position] = keeps_ints and y:to(dtype) or F.quantize(y, single.scale, single.zero_point, options)
      fields.quantizations[results[position]] = single
    elseif values.NARROW[call.type] then
      results[position] = values.wrap(results[position], call.type)
    end
  end
  return table.unpack(results)
end

local ATTRIBUTES = { call = registry.TENSOR, condition_graph = registry.GRAPH, body_graph = registry.GRAPH }

---@param names string
---@param definition Builtin
function builtin.define(names, definition)
  for name in names:gmatch "%S+" do
    definitions[name] = definition
    registry.define("tflite." .. name, definition.signature, ATTRIBUTES, function(node, ...)
      node.call.node = node
      if definition.is_untyped then
        return definition.run(node.call, ...)
      end
      return run(definition, node.call, ...)
    end)
  end
end

---Defines an operator that is one of ONNX's under another name.
---@param name string
---@param onnx_name string
---@param definition? table what it has beside `signature` and `run`. `attributes` gives ONNX's for a call
function builtin.alias(name, onnx_name, definition)
  definition = definition or {}
  definition.signature = registry.operators[onnx_name].signature
  function definition.run(call, ...)
    return registry.call(onnx_name, definition.attributes and definition.attributes(call) or {}, ...)
  end
  builtin.define(name, definition)
end

return builtin
