-- A function under the scales that `ingot quantize` has found for it. For inference its parameters are frozen into
-- constants, and it becomes integer arithmetic. In training they stay floats, which each step quantizes anew.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

---@class NamedScaling: Scaling
---@field name string

---What a weights file says.
---@class Plan
---@field entry string
---@field layers NamedScaling[]
---@field ports NamedScaling[]

local quantization = {}

---@type Plan?
local plan
---@type Parameter[]
local parameters = {}
---@type table<string, Scaling> by the name of each field that is int8 only because -D ports asks
local narrowed = {}

---@param list any
---@return boolean
local function is_sound(list)
  for _, item in pairs(check.is_plain(list) and list or {}) do
    if not (check.is_plain(item) and type(item.name) == "string" and type(item.scale) == "number") then
      return false
    end
    local zero_point = math.tointeger(item.zero_point) or math.huge
    if item.scale < 1e-37 or item.scale > 1e37 or zero_point < -128 or zero_point > 127 then
      return false
    end
  end
  return check.is_plain(list)
end

---@param routine Routine
local function narrow_inputs(routine)
  for _, port in ipairs(assert(plan).ports) do
    narrowed[port.name] = port
  end
  for _, field in ipairs(routine.inputs) do
    if narrowed[field.name] then
      field.dtype, field.storage, field.was_float = "int", "int8", true
    end
  end
end

---Reads the plan, if the weights have one.
---@param model Model
function quantization.open(model)
  if not core.quantization then
    return
  end
  plan = core.parse_json(core.quantization, "the weights' quantization") --[[@as Plan]]
  check.that(
    check.is_plain(plan) and is_sound(plan.layers) and is_sound(plan.ports),
    "the weights' quantization is malformed"
  )
  parameters = model.parameters
  local chosen
  for _, routine in ipairs(model.functions) do
    chosen = routine.name == plan.entry and routine or chosen
  end
  check.that(chosen, "the weights were quantized for the function %s, which the model lacks", check.show(plan.entry))
  check.that(not chosen.stream, "a function that streams cannot be quantized: write a script with no stream")
  for _, member in ipairs(parameters) do
    check.that(not member.adapter, "nn.lora cannot be quantized: leave it out, since --save has merged its adapters")
  end
  local ports = check.choice(library.nn.args({ ports = "float" }).ports, "-D ports", { "float", "int8" })
  if core.freezes_all and ports == "int8" then
    narrow_inputs(chosen)
  end
end

---@param list Field[]
---@param values Tensor[]
---@return Tensor[] values as floats, where the script declared those
function quantization.inputs(list, values)
  local floats = {}
  for index, field in ipairs(list) do
    local port = narrowed[field.name]
    floats[index] = port and library.F.dequantize(values[index], port.scale, port.zero_point) or values[index]
  end
  return floats
end

---@param name string of the field
---@param value Tensor
---@return Tensor
function quantization.output(name, value)
  local port = value:dtype() == "float" and narrowed[name]
  return port and library.F.quantize(value, port.scale, port.zero_point) or value
end

---Shows the command what passes through some ports.
---@param routine Routine
---@param list Field[]
---@param ports Port[]
function quantization.observe(routine, list, ports)
  for index, field in ipairs(core.calibrates and plan and routine.name == plan.entry and list or {}) do
    local value = ports[index].value
    if value:dtype() == "float" then
      table.insert(scope.prints, { role = "print", key = "port " .. field.name, value = core.probe_range(value) })
    end
  end
end

---@param routine Routine
---@param result any what it has returned
---@return any result
function quantization.apply(routine, result)
  if not plan or routine.name ~= plan.entry or result == nil then
    return result
  end
  local is_keyed, tensors, places = check.is_plain(result), {}, {}
  local results = {}
  local function add(holder, key, value)
    tensors[#tensors + 1], places[#places + 1] = operand.tensor(value), { holder, key }
  end
  for key, value in pairs(is_keyed and result or { result }) do
    add(results, key, value)
  end
  if core.calibrates then
    for _, probe in ipairs(core.probe_layers(tensors, plan)) do
      table.insert(scope.prints, { role = "print", key = "layer " .. probe.key, value = probe.value })
    end
    return result
  end
  for _, port in ipairs(scope.prints) do
    add(port, "value", port.value)
  end
  for _, buffer in ipairs(parameters) do
    if scope.updates[buffer] then
      add(scope.updates, buffer, scope.updates[buffer])
    end
  end
  for index, tensor in ipairs(core.quantize_layers(tensors, plan)) do
    places[index][1][places[index][2]] = tensor
  end
  return is_keyed and results or results[1]
end

return quantization
