-- What compiler/script/script.c calls: it opens a script, then asks for traces of its entry points.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local forward = require "ingot.forward"
local library = require "ingot.library"
local models = require "ingot.model"
local module = require "ingot.module"
local operand = require "ingot.operand"
local scope = require "ingot.scope"
local settings = require "ingot.settings"
local standardize = require "ingot.standardize"

---@class Trace
---@field inputs Port[]
---@field outputs Port[]
---@field updates Update[]

-- Streams of math.random. Each starts afresh, so that no result depends on which traces were asked for before it.
local SCRIPT_STREAM, TRACE_STREAM, DATA_STREAM = 0, 1, 2

local host = {}

core.set_explainer(require "ingot.explain")

---@type Model
local model
---@type Trainer?
local trainer
---@type table<integer, Pass>
local predictions = {}

---@return Trainer
local function get_trainer()
  trainer = trainer or require("ingot.training").new(model)
  return trainer
end

---@generic T
---@param ... T[]
---@return T[]
local function joined(...)
  local all = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

---@param pass Pass
---@param objective Objective
---@param updates Update[]
---@return Trace
local function loss_trace(pass, objective, updates)
  local scalars = { { name = "loss", value = objective.loss }, { name = "weight", value = objective.weight } }
  return {
    inputs = joined(pass.inputs, objective.targets),
    outputs = joined(scalars, objective.metrics),
    updates = updates,
  }
end

---@param rows integer
---@return Pass
local function predict(rows)
  scope.reset { tracing = true, rows = check.size(rows, "the row count") }
  predictions[rows] = predictions[rows] or forward.net(model, rows)
  return predictions[rows]
end

---@param parameter Parameter
---@return Tensor
local function initial_value(parameter)
  local _ <close> = scope.set("path", parameter.names[1])
  local value, shape = parameter.initializer, parameter:sizes()
  if type(value) == "function" then
    value = value(parameter:sizes())
  end
  if check.is_plain(value) then
    value = library.F.tensor(value --[[@as table]], { dtype = parameter.element })
  end
  value = operand.to(value --[[@as Tensor|number]], parameter.element)
  if value:dim() > 0 and not check.same_shape(value:sizes(), shape) then
    local given, needed = check.shape_text(value:sizes()), check.shape_text(shape)
    check.fail("'%s' is %s, but its initial value is %s", parameter.names[1], needed, given)
  end
  return core.broadcast(value, shape)
end

---@type table<string, fun(rows: integer): Trace>
local entries = {}

function entries.init()
  local seed, updates = core.input("seed", "int", {}), {}
  scope.reset {
    tracing = true,
    key = function()
      return core.binary("hash", seed, operand.to(-1)) -- no step has this number
    end,
  }
  scope.initial_values = {}
  for _, parameter in ipairs(model.parameters) do
    local about, value = module.about(model.owners[parameter]), parameter:stored()
    if not parameter.contents then
      value = core.within(about.path or "net", about.kind, parameter.place, initial_value, parameter)
      table.insert(updates, { variable = parameter:stored(), value = value })
    end
    scope.initial_values[parameter] = value
  end
  standardize.initialize(model, updates)
  return { inputs = { { name = "seed", value = seed } }, outputs = {}, updates = updates }
end

function entries.trainer_init()
  local seed = core.input("seed", "int", {})
  return { inputs = { { name = "seed", value = seed } }, outputs = {}, updates = get_trainer():initialize(seed) }
end

function entries.predict(rows)
  local pass = predict(rows)
  return { inputs = pass.inputs, outputs = pass.outputs, updates = {} }
end

function entries.evaluate(rows)
  local pass = predict(rows)
  local trace = loss_trace(pass, forward.loss(model, pass), {})
  trace.outputs = joined(trace.outputs, pass.outputs)
  return trace
end

function entries.train(rows)
  check.that(model.loss, "the model has no loss, so it cannot be trained")
  check.that(model.optimizer, "the model has no optimizer, so it cannot be trained")
  return loss_trace(get_trainer():train(check.size(rows, "the row count")))
end

function entries.zero_grad()
  return { inputs = {}, outputs = {}, updates = get_trainer():zero_grad() }
end

function entries.gradient(rows)
  check.that(model.loss, "the model has no loss, so it cannot be trained")
  return loss_trace(get_trainer():gradient(check.size(rows, "the row count")))
end

function entries.backward(rows)
  return require("ingot.derivatives").backward(get_trainer(), check.size(rows, "the row count"))
end

function entries.jacobian()
  return require("ingot.derivatives").jacobian(model)
end

function entries.step()
  check.that(model.optimizer, "the model has no optimizer, so it cannot be trained")
  return { inputs = {}, outputs = {}, updates = get_trainer():take_step() }
end

---@return Streamer
local function get_streamer()
  check.that(model.streamer, "the model does not stream: name its time axis, as in stream = { axis = 1 }")
  return model.streamer
end

function entries.stream(steps)
  return get_streamer():trace(check.size(steps, "the step count"), false)
end

function entries.stream_last(steps)
  return get_streamer():trace(check.size(steps, "the step count"), true)
end

function entries.reset_carry()
  check.that(get_streamer().carry, "training carries no state: ask for that with stream = { carry = true }")
  get_trainer():settle()
  return { inputs = {}, outputs = {}, updates = get_streamer():reset_carry() }
end

---Checks that the model can stream, if it asks to, and describes that.
---@return table?
function host.open_stream()
  math.randomseed(core.seed, TRACE_STREAM)
  return model.streamer and core.within("", "", model.place, model.streamer.open, model.streamer)
end

---@param kind string
---@param rows integer
---@return Trace
function host.trace(kind, rows)
  math.randomseed(core.seed, TRACE_STREAM)
  return core.within("", "", model.place, entries[kind], rows)
end

---@return { rows: integer, arrays: number[][] }
function host.data()
  check.that(model.data, "the model has no data function")
  math.randomseed(core.seed, DATA_STREAM)
  scope.reset { tracing = false }
  return core.within("data", "", core.place(model.data), require("ingot.data").collect, model)
end

---Traces the model at its own batch, which gives the parameters their shapes.
---@return LayerCall[]
local function first_trace()
  local calls = {}
  math.randomseed(core.seed, TRACE_STREAM)
  scope.reset { tracing = true, rows = model.batch }
  scope.calls = calls
  predictions[model.batch] = forward.net(model, model.batch)
  standardize.check_outputs(model)
  if model.loss then
    forward.loss(model, predictions[model.batch])
  end
  if scope.asked_mode then
    -- Some layers may run only in training. What fails only there is no reason to refuse inference.
    scope.reset { tracing = true, rows = model.batch, training = true }
    pcall(forward.net, model, model.batch)
  end
  return calls
end

---Makes a variable of every parameter that has a shape, and drops the others.
local function settle_parameters()
  local shaped, optional = {}, {}
  for _, parameter in ipairs(model.parameters) do
    if parameter.adapter and not parameter:adapted() then
      optional[parameter.adapter.down], optional[parameter.adapter.up] = true, true
    end
    if parameter.extents then
      shaped[#shaped + 1] = parameter
      parameter:stored()
    elseif not optional[parameter] then
      local about = module.about(model.owners[parameter])
      core.within(about.path or "net", about.kind, about.place, core.warn, "never called, so it has no parameters")
      parameter.names = {}
    end
  end
  model.parameters = shaped
end

---@param calls LayerCall[]
local function count_parameters(calls)
  local counts = {}
  for _, parameter in ipairs(model.parameters) do
    local owner = model.owners[parameter]
    counts[owner] = (counts[owner] or 0) + (parameter.is_buffer and 0 or parameter:numel())
  end
  for _, call in ipairs(calls) do
    call.parameters, counts[call.layer] = counts[call.layer] or 0, nil
  end
end

---@return { weight: string, down: string, up: string, scale: number }[]
local function adapters()
  local list = {}
  for _, parameter in ipairs(model.parameters) do
    local adapter = parameter:adapted()
    if adapter then
      local down, up = adapter.down.names[1], adapter.up.names[1]
      list[#list + 1] = { weight = parameter.names[1], down = down, up = up, scale = adapter.scale }
    end
  end
  return list
end

---@param file string
---@return string
local function default_name(file)
  local name = file:gsub("%.lua$", ""):gsub("%.onnx$", ""):gsub("[^%w_]", "_")
  return fields.is_model_name(name) and name or "model_" .. name
end

---Runs a script and describes its model.
---@param script function
---@param file string
---@param batch integer 0 for the script's own
---@param name? string in place of the script's own
---@return table
function host.open(script, file, batch, name)
  if name ~= nil then
    fields.check_model_name(name, "--name")
  end
  math.randomseed(core.seed, SCRIPT_STREAM)
  model = script()
  check.that(models.is(model), "the script must end with return nn.model { ... }, but returned %s", check.show(model))
  settings.check_defines()
  model.batch = batch == 0 and model.batch or check.size(batch, "the batch")
  model.parameters, model.owners = core.within("", "", model.place, module.assign_names, model.net)
  local calls = core.within("", "", model.place, first_trace)
  model.streamer = model.stream and core.within("", "", model.place, require("ingot.stream.trace").new, model)
  settle_parameters()
  count_parameters(calls)
  name = name or model.name or default_name(file)
  core.within("", "", model.place, fields.check_keys_against_name, model, name)
  local has_config, config = settings.config()
  return {
    name = name,
    batch = model.batch,
    inputs = model.inputs,
    targets = model.targets or {},
    outputs = model.outputs,
    metrics = model.metrics or {},
    layers = calls,
    ignore = model.load.ignore,
    optional = model.load.optional,
    optional_prefix = model.load.optional_prefix,
    adapters = adapters(),
    has_config = has_config,
    config = config,
    arguments = settings.arguments(),
    has_loss = model.loss ~= nil,
    has_optimizer = model.optimizer ~= nil,
    has_jacobian = model.jacobian,
    sums_loss = forward.is_summed(model),
    accumulate = model.accumulate,
    has_data = model.data ~= nil,
    compares_values = forward.compares_values(model),
  }
end

return host
