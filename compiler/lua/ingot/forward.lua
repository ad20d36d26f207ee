-- Runs a function, a step or a loss on symbolic rows, and checks what it returns.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local loss = require "ingot.loss"
local module = require "ingot.module"
local operand = require "ingot.operand"
local quantization = require "ingot.quantization"
local scope = require "ingot.scope"
local standardize = require "ingot.standardize"
local tree = require "ingot.tree"

---@class Pass
---@field rows integer
---@field inputs Port[]
---@field outputs Port[]
---@field result Tensor|table<string, Tensor> the outputs as the net returned them, in standard units

---@class Objective
---@field targets Port[]
---@field loss Tensor
---@field weight Tensor the denominator of a mean, or else the rows
---@field total Tensor what adds up over the shares of a batch
---@field metrics Port[]

local forward = {}

-- What logs and the results of eval hold beside the metrics.
local RESULT_KEYS = " after_step classes confusion epoch loss rows step "

-- Traces of one row count share their inputs, and so whatever nodes they have in common.
---@type table<string, Tensor>
local known_inputs = {}

---@param list Field[]
---@param rows integer
---@return Port[] ports
---@return Tensor[] values
function forward.inputs(list, rows)
  local ports, values = {}, {}
  for index, field in ipairs(list) do
    local key = rows .. " " .. field.name
    known_inputs[key] = known_inputs[key]
      or core.input(field.name, field.storage or field.dtype, { rows, table.unpack(field.shape) })
    ports[index], values[index] = fields.port(field, known_inputs[key]), known_inputs[key]
  end
  return ports, values
end

---What the script's own functions are given: standard units, alone or by key.
---@param list Field[]
---@param values Tensor[]
---@return Tensor|table<string, Tensor>
local function present(list, values)
  return fields.pack(list, standardize.values(list, quantization.inputs(list, values)))
end

---@param routine Routine
---@param values Tensor[] one for each input
---@param ... any further arguments
---@return any result
function forward.call(routine, values, ...)
  return quantization.apply(routine, (module.call(routine.run, routine.path, present(routine.inputs, values), ...)))
end

---Calls a function that checks what a routine has returned.
---@param routine Routine
---@param body function
---@param ... any
---@return any ...
function forward.checking(routine, body, ...)
  local about = module.about(routine.run)
  return core.within(routine.path, about.kind, about.place, body, ...)
end

---@param list Field[]
---@return string
local function fields_text(list)
  local texts = {}
  for index, field in ipairs(list) do
    texts[index] = ("%s%s %s"):format(
      field.key and field.key .. " = " or "",
      field.storage or field.dtype,
      check.shape_text(field.shape)
    )
  end
  return table.concat(texts, ", ")
end

---@param routine Routine
---@param result any
---@param rows integer
---@param any_length? boolean whether the inputs may be longer or shorter than declared
---@return Port[]
local function output_ports(routine, result, rows, any_length)
  local is_keyed = check.is_plain(result) and next(result) ~= nil
  check.that(result ~= nil, "returned nothing: is a return missing?")
  local is_only = not is_keyed or next(result, (next(result))) == nil
  local list, ports = {}, {}
  for key, value in pairs(is_keyed and result or { result }) do
    if is_keyed then
      fields.check_key(key, "output")
    end
    value = operand.tensor(value)
    local shape = value:sizes()
    check.that(not core.varies(value), "a tensor from inside a scan is returned: make it a result of the scan")
    check.that(#shape <= core.max_rank, "a tensor has at most %d axes, not %d", core.max_rank, #shape)
    if shape[1] ~= rows then
      check.fail("an output must have the batch of %d as its first axis, but is %s", rows, check.shape_text(shape))
    end
    value = value:dtype() == "bool" and value:float() or value
    value = standardize.output(routine, is_keyed and tostring(key) or nil, value, is_only)
    local prefix = routine.stem == "" and "" or routine.name .. "."
    value = quantization.output(prefix .. (is_keyed and "output." .. key or "output"), value)
    local row = fields.describe_ints({ dtype = value:dtype(), shape = { table.unpack(shape, 2) } }, value)
    row.file = routine.output_files and routine.output_files[is_keyed and key or ""]
    local field = fields.new("output", is_keyed and tostring(key) or nil, prefix, row)
    list[#list + 1], ports[#ports + 1] = field, fields.port(field, value)
  end
  for index, declared in ipairs(any_length and #list == #routine.outputs and routine.outputs or {}) do
    list[index].shape = declared.shape
  end
  routine.outputs = routine.outputs or list
  local now, before = fields_text(list), fields_text(routine.outputs)
  local complaint = "with %d rows each output row is %s, but it was %s with %d"
  check.that(now == before, complaint, rows, now, before, routine.batch)
  return ports
end

---Runs a function in the current scope.
---@param routine Routine
---@param rows integer
---@param given? Tensor[] what it sees in place of the entry's inputs
---@return Pass
function forward.net(routine, rows, given)
  local inputs, values = forward.inputs(routine.inputs, rows)
  local result = forward.call(routine, given or values)
  for index, field in ipairs(routine.inputs) do
    fields.describe_ints(field, values[index])
  end
  local outputs = forward.checking(routine, output_ports, routine, result, rows)
  quantization.observe(routine, routine.inputs, inputs)
  quantization.observe(routine, routine.outputs, outputs)
  return { rows = rows, inputs = inputs, outputs = outputs, result = result }
end

---Runs a function in the current scope on one row, of any number of time steps.
---@param routine Routine
---@param values Tensor[] one for each input
---@return Port[] outputs
function forward.sequence(routine, values)
  return forward.checking(routine, output_ports, routine, forward.call(routine, values), 1, true)
end

---A loss that needs no target leaves out the argument.
---@param routine Routine
---@return boolean
local function takes_target(routine)
  return loss.is(routine.loss) or module.about(routine.loss --[[@as Module]]).arity ~= 1
end

---Settles the targets: those declared, or else what the loss or the outputs imply.
---@param routine Routine
local function settle_targets(routine)
  local implied = {}
  for index, output in ipairs(routine.outputs) do
    implied[index] = { key = output.key, dtype = "float", shape = output.shape }
  end
  if loss.is(routine.loss) then
    local is_keyed = routine.outputs[1].key or routine.targets and routine.targets[1].key
    check.that(not is_keyed, "takes one output and one target: for keyed ones write loss = function(output, target)")
    implied[1] = routine.loss.target and routine.loss.target(routine.outputs[1].shape) or implied[1]
    if routine.targets and routine.targets[1].dtype == "int" then
      local names, count = routine.targets[1].class_names, implied[1].classes
      if names and count and #names ~= count then
        check.fail("the target names %d classes, but the output scores %d", #names, count)
      end
      routine.targets[1].classes = implied[1].classes or routine.targets[1].classes
    end
  end
  for index, row in ipairs(implied) do
    implied[index] = fields.new("target", row.key, "", row)
  end
  routine.targets = routine.targets or takes_target(routine) and implied or {}
end

---@param value any
---@param what string
---@return Tensor
function forward.scalar(value, what)
  check.that(value ~= nil, "returned nothing: is a return missing?")
  value = operand.to(value, "float")
  check.that(not core.varies(value), "%s comes from inside a scan: make it a result of the scan", what)
  check.that(value:numel() == 1, "%s must be a scalar, not %s: end with :mean()", what, check.shape_text(value:sizes()))
  return value:reshape {}
end

---@param routine Routine
---@param metrics any
---@return Port[]
function forward.metrics(routine, metrics)
  local example = routine.loss and "return loss, { kl = kl }" or "return { loss = loss }"
  check.that(metrics == nil or check.is_plain(metrics), "metrics go in a table, as in %s", example)
  local ports, names = {}, {}
  for name, value in pairs(metrics or {}) do
    fields.check_key(name, "metric")
    local is_free = not RESULT_KEYS:find(" " .. name .. " ") or name == "loss" and not routine.loss
    check.that(is_free, "a metric cannot be named '%s'", name)
    names[#names + 1] = name
    ports[#names] = { role = "metric", key = name, value = forward.scalar(value, ("the metric '%s'"):format(name)) }
  end
  routine.metrics = routine.metrics or names
  check.that(table.concat(names, " ") == table.concat(routine.metrics, " "), "must give the same metrics in every call")
  return ports
end

---Whether shares of a batch combine by adding their losses, rather than by a weighted mean.
---@param routine Routine
---@return boolean
function forward.is_summed(routine)
  return loss.is(routine.loss) and routine.loss.reduction ~= "mean"
end

---Whether the loss takes outputs as estimates of the targets, rather than as scores or probabilities.
---@param routine Routine
---@return boolean
function forward.compares_values(routine)
  local kind = loss.is(routine.loss) and routine.loss.kind or ""
  return not (kind:find "^bce" or kind == "cross_entropy" or kind == "nll" or kind == "kl_div")
end

---@param routine Routine
---@param pass Pass
---@param copies integer
---@return Objective
local function objective(routine, pass, copies)
  local _ <close> = scope.set("path", "loss")
  local _ <close> = scope.set("calls", nil)
  if not routine.metrics then
    settle_targets(routine)
  end
  local targets, values = forward.inputs(routine.targets, pass.rows)
  local function copied(x)
    return core.is_tensor(x) and copies > 1 and x:repeat_interleave(copies, 0) or x
  end
  local result, target = pass.result, present(routine.targets, values)
  if copies > 1 then
    result, target = tree.map(result, copied), tree.map(target, copied)
  end
  local weight = operand.to(pass.rows, "float")
  local value, total, metrics
  if loss.is(routine.loss) then
    local numerator, denominator = loss.fraction(routine.loss --[[@as Loss]], result, target)
    total = forward.scalar(numerator, "the loss")
    weight = denominator and forward.scalar(denominator, "the denominator"):detach() or weight
    value = denominator and total / weight or total
    metrics = routine.loss.metrics and routine.loss.metrics(result, target)
  else
    value, metrics = module.call(routine.loss --[[@as Module]], "loss", result, target)
    value = forward.scalar(value, "the loss")
    total = value * weight
  end
  local ports = forward.metrics(routine, metrics)
  return { targets = targets, loss = value, weight = weight, total = total, metrics = ports }
end

---Runs the loss on a pass of the net, in the current scope.
---@param routine Routine
---@param pass Pass
---@param copies? integer of each row, that it is given
---@return Objective
function forward.loss(routine, pass, copies)
  local about = module.about(routine.loss --[[@as Module]]) or routine.loss
  return core.within("loss", about.kind, about.place, objective, routine, pass, copies or 1)
end

---The first outputs of every trace that has a loss.
---@param result { loss: Tensor, weight: Tensor, metrics: Port[] }
---@return Port[]
function forward.scalar_ports(result)
  local value, weight = { role = "loss", value = result.loss }, { role = "weight", value = result.weight }
  return { value, weight, table.unpack(result.metrics) }
end

---Makes a call update nothing, and fail, if a loss is NaN or infinite.
---@param trace Trace
---@param value Tensor
function forward.require_finite(trace, value)
  core.within("loss", "check_loss", nil, function()
    trace:guard(~value:isfinite(), "not_finite", value)
  end)
end

return forward
