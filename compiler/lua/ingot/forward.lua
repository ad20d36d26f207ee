-- Runs a model's net and its loss on symbolic rows, and checks what they return.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local loss = require "ingot.loss"
local module = require "ingot.module"
local operand = require "ingot.operand"
local scope = require "ingot.scope"
local standardize = require "ingot.standardize"

---@class Port
---@field name string
---@field value Tensor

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
---@param what string
---@param rows integer
---@return Port[] ports
---@return Tensor[] values
local function make_inputs(list, what, rows)
  local ports, values = {}, {}
  for index, field in ipairs(list) do
    local name = fields.port_name(field, what)
    local key = rows .. name
    known_inputs[key] = known_inputs[key] or core.input(name, field.dtype, { rows, table.unpack(field.shape) })
    ports[index], values[index] = { name = name, value = known_inputs[key] }, known_inputs[key]
  end
  return ports, values
end

---What the script's own functions are given: standard units, alone or by key.
---@param list Field[]
---@param what string
---@param values Tensor[]
---@return Tensor|table<string, Tensor>
local function present(list, what, values)
  return fields.pack(list, standardize.values(list, what, values))
end

---@param list Field[]
---@return string
local function fields_text(list)
  local texts = {}
  for index, field in ipairs(list) do
    texts[index] = ("%s%s %s"):format(
      field.key and field.key .. " = " or "",
      field.dtype,
      check.shape_text(field.shape)
    )
  end
  return table.concat(texts, ", ")
end

---@param model Model
---@param result any
---@param rows integer
---@param any_length? boolean whether the inputs may be longer or shorter than declared
---@return Port[]
local function output_ports(model, result, rows, any_length)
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
    value = standardize.output(model, is_keyed and tostring(key) or nil, value, is_only)
    local field = { key = is_keyed and key or nil, dtype = value:dtype(), shape = { table.unpack(shape, 2) } }
    list[#list + 1], ports[#ports + 1] = field, { name = fields.port_name(field, "output"), value = value }
  end
  for index, declared in ipairs(any_length and #list == #model.outputs and model.outputs or {}) do
    list[index].shape = declared.shape
  end
  model.outputs = model.outputs or list
  local now, before = fields_text(list), fields_text(model.outputs)
  check.that(now == before, "with %d rows each output row is %s, but it was %s with %d", rows, now, before, model.batch)
  return ports
end

---Runs the net in the current scope.
---@param model Model
---@param rows integer
---@param given? Tensor[] what the net sees in place of the entry point's inputs
---@return Pass
function forward.net(model, rows, given)
  local inputs, values = make_inputs(model.inputs, "input", rows)
  local result = module.call(model.net, "net", present(model.inputs, "input", given or values))
  local about = module.about(model.net)
  local outputs = core.within("net", about.kind, about.place, output_ports, model, result, rows)
  return { rows = rows, inputs = inputs, outputs = outputs, result = result }
end

---Runs the net in the current scope on one row, of any number of time steps.
---@param model Model
---@param values Tensor[] one for each input
---@return Port[] outputs
function forward.sequence(model, values)
  local result = module.call(model.net, "net", present(model.inputs, "input", values))
  local about = module.about(model.net)
  return core.within("net", about.kind, about.place, output_ports, model, result, 1, true)
end

---A loss that needs no target leaves out the argument.
---@param model Model
---@return boolean
local function takes_target(model)
  return loss.is(model.loss) or module.about(model.loss --[[@as Module]]).arity ~= 1
end

---Settles the targets: those declared, or else what the loss or the outputs imply.
---@param model Model
local function settle_targets(model)
  local implied = {}
  for index, output in ipairs(model.outputs) do
    implied[index] = { key = output.key, dtype = "float", shape = output.shape }
  end
  if loss.is(model.loss) then
    local is_keyed = model.outputs[1].key or model.targets and model.targets[1].key
    check.that(not is_keyed, "takes one output and one target: for keyed ones write loss = function(output, target)")
    implied[1] = model.loss.target and model.loss.target(model.outputs[1].shape) or implied[1]
    if model.targets and model.targets[1].dtype == "int" then
      local names, count = model.targets[1].class_names, implied[1].classes
      if names and count and #names ~= count then
        check.fail("the target names %d classes, but the output scores %d", #names, count)
      end
      model.targets[1].classes = implied[1].classes or model.targets[1].classes
    end
  end
  model.targets = model.targets or takes_target(model) and implied or {}
end

---@param value any
---@param what string
---@return Tensor
local function scalar(value, what)
  check.that(value ~= nil, "returned nothing: is a return missing?")
  value = operand.to(value, "float")
  check.that(not core.varies(value), "%s comes from inside a scan: make it a result of the scan", what)
  check.that(value:numel() == 1, "%s must be a scalar, not %s: end with :mean()", what, check.shape_text(value:sizes()))
  return value:reshape {}
end

---@param model Model
---@param metrics any
---@return Port[]
local function metric_ports(model, metrics)
  check.that(metrics == nil or check.is_plain(metrics), "metrics go in a table, as in return loss, { kl = kl }")
  local ports, names = {}, {}
  for name, value in pairs(metrics or {}) do
    fields.check_key(name, "metric")
    check.that(not RESULT_KEYS:find(" " .. name .. " "), "a metric cannot be named '%s'", name)
    names[#names + 1] = name
    ports[#names] = { name = "metric." .. name, value = scalar(value, ("the metric '%s'"):format(name)) }
  end
  model.metrics = model.metrics or names
  check.that(table.concat(names, " ") == table.concat(model.metrics, " "), "must give the same metrics in every call")
  return ports
end

---Whether shares of a batch combine by adding their losses, rather than by a weighted mean.
---@param model Model
---@return boolean
function forward.is_summed(model)
  return loss.is(model.loss) and model.loss.reduction ~= "mean"
end

---Whether the loss takes outputs as estimates of the targets, rather than as scores or probabilities.
---@param model Model
---@return boolean
function forward.compares_values(model)
  local kind = loss.is(model.loss) and model.loss.kind or ""
  return not (kind:find "^bce" or kind == "cross_entropy" or kind == "nll" or kind == "kl_div")
end

---@param model Model
---@param pass Pass
---@return Objective
local function objective(model, pass)
  local _ <close> = scope.set("path", "loss")
  local _ <close> = scope.set("calls", nil)
  if not model.metrics then
    settle_targets(model)
  end
  local targets, values = make_inputs(model.targets, "target", pass.rows)
  local target = present(model.targets, "target", values)
  local weight = operand.to(pass.rows, "float")
  local value, total, metrics
  if loss.is(model.loss) then
    local numerator, denominator = loss.fraction(model.loss --[[@as Loss]], pass.result, target)
    total = scalar(numerator, "the loss")
    weight = denominator and scalar(denominator, "the denominator"):detach() or weight
    value = denominator and total / weight or total
    metrics = model.loss.metrics and model.loss.metrics(pass.result, target)
  else
    value, metrics = module.call(model.loss --[[@as Module]], "loss", pass.result, target)
    value = scalar(value, "the loss")
    total = value * weight
  end
  return { targets = targets, loss = value, weight = weight, total = total, metrics = metric_ports(model, metrics) }
end

---Runs the loss on a pass of the net, in the current scope.
---@param model Model
---@param pass Pass
---@return Objective
function forward.loss(model, pass)
  check.that(model.loss, "the model has no loss")
  local about = module.about(model.loss --[[@as Module]]) or model.loss
  return core.within("loss", about.kind, about.place, objective, model, pass)
end

return forward
