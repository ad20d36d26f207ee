-- What compiler/script/*.c calls: it opens a script, then asks for traces of its entries.
local Trace = require "ingot.trace"
local Trainer = require "ingot.training.trainer"
local check = require "ingot.check"
local core = require "ingot.core"
local entries = require "ingot.entries"
local fields = require "ingot.fields"
local functions = require "ingot.entries.functions"
local models = require "ingot.model"
local module = require "ingot.module"
local names = require "ingot.names"
local opening = require "ingot.opening"
local quantization = require "ingot.quantization"
local random = require "ingot.random"
local scope = require "ingot.scope"
local settings = require "ingot.settings"
local start = require "ingot.entries.start"

-- Streams of math.random. Each starts afresh, so that no result depends on which traces were asked for before it.
local SCRIPT_STREAM, TRACE_STREAM, DATA_STREAM = 0, 1, 2

local host = {}

core.set_explainer(require "ingot.explain")

---@type Model
local model
---@type Opening
local opened
---@type Learner[]
local learners = {}
local trainer = Trainer.new()

---Calls a function at the line of the model.
---@param body function
---@param ... any
---@return any ...
local function as_model(body, ...)
  math.randomseed(core.seed, TRACE_STREAM)
  return core.within("", "", model.place, body, ...)
end

---@param file string
---@return string
local function default_name(file)
  local name = file:gsub("%.lua$", ""):gsub("%.onnx$", ""):gsub("%.tflite$", ""):gsub("%.nam$", ""):gsub("[^%w_]", "_")
  return fields.is_model_name(name) and name or "model_" .. name
end

---Runs a script, and each of its functions and steps once.
---@param script function
---@param file string
---@param batch integer 0 for the script's own
---@param name? string in place of the script's own
function host.open(script, file, batch, name)
  if name ~= nil then
    fields.check_model_name(name, "--name")
  end
  math.randomseed(core.seed, SCRIPT_STREAM)
  model = script()
  check.that(models.is(model), "the script must end with return nn.model { ... }, but returned %s", check.show(model))
  model.batch = batch == 0 and model.batch or check.size(batch, "the batch")
  model.name = name or model.name or default_name(file)
  model.parameters, model.owners = as_model(module.assign_names, model.net)
  as_model(quantization.open, model)
  settings.check_defines()
  opened = opening.run(model, as_model)
end

---Checks that the functions which ask to can stream.
function host.open_streams()
  for _, routine in ipairs(model.functions) do
    if routine.streamer then
      as_model(routine.streamer.open, routine.streamer)
    end
  end
end

local function declare_entries()
  for _, member in ipairs(model.parameters) do
    trainer.taken[member.names[1]:match "^trainer%.(.*)" or ""] = true
  end
  start.add_init(model)
  for _, routine in ipairs(model.functions) do
    functions.add(routine, opened.traces[routine])
  end
  local predictor = model.predictor
  if random.is_used() or #model.functions > (predictor and 1 or 0) then
    start.add_seed()
  end
  local has_single = predictor and not core.freezes_all and (predictor.loss or model.optimizer)
  local has_steps = #model.steps > 0 and not core.freezes_all
  if has_single or has_steps then
    start.add_trainer_init(trainer)
  end
  learners = has_steps and require("ingot.entries.steps").add(model, trainer) or {}
  if predictor and has_single then
    local single = require("ingot.training.single").new(model, trainer)
    table.insert(learners, 1, single.learner)
    if predictor.loss and model.optimizer then
      require "ingot.entries.train_step"(single)
    end
    require "ingot.entries.parts"(single)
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

---@return table description for script/description.c
function host.describe()
  as_model(declare_entries)
  local optimizers = {}
  for index, learner in ipairs(learners) do
    optimizers[index] = { name = learner.name, rate = learner:named "learning_rate" }
  end
  local has_config, config = settings.config()
  return {
    name = model.name,
    batch = model.batch,
    lists = names.lists(model, models.routines(model)),
    entries = entries.list,
    optimizers = optimizers,
    layers = opened.calls,
    ignore = model.load.ignore,
    optional = model.load.optional,
    optional_prefix = model.load.optional_prefix,
    adapters = adapters(),
    sample_rate = settings.sample_rate,
    has_config = has_config,
    config = config,
    arguments = settings.arguments(),
    constant_inputs = model.constant_inputs or {},
    has_data = model.data ~= nil,
  }
end

---@param name string of an entry that builds a trace
---@param rows integer
---@return Trace
function host.trace(name, rows)
  local entry, trace = entries.named[name], Trace.new()
  check.that(entry and entry.build, "the model has no entry '%s'", name)
  if entry.first_trace and rows == entry.rows then
    return entry.first_trace
  end
  scope.reset { tracing = true }
  as_model(entry.build, trace, entry.rows and check.size(rows, "the row count"))
  return trace:finish()
end

---@return integer[] counts of the numbers that each optimizer trains
function host.count_trained()
  as_model(trainer.settle, trainer)
  local counts = {}
  for index, learner in ipairs(learners) do
    counts[index] = 0
    for _, member in ipairs(learner.trained) do
      counts[index] = counts[index] + member:numel()
    end
  end
  return counts
end

---@param name string of an entry
---@return { rows: integer, arrays: number[][] }
function host.data(name)
  check.that(model.data, "the model has no data function")
  math.randomseed(core.seed, DATA_STREAM)
  scope.reset { tracing = false }
  local entry, collect = entries.named[name], require("ingot.data").collect
  local has_choice = #model.steps + #model.functions > (model.predictor and 1 or 0)
  return core.within(
    "data",
    "",
    core.place(model.data),
    collect,
    model.data,
    entry,
    table.unpack { has_choice and entry.routine.name or nil }
  )
end

return host
