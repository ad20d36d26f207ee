-- What a script declares: its inputs and targets, and the model.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local library = require "ingot.library"
local loss = require "ingot.loss"
local module = require "ingot.module"
local optimizer = require "ingot.optimizer"

---@class nn
local nn = library.nn

---@class FunctionDefinition
---@field input Field|table<string, Field>
---@field run Module|function
---@field target? Field|table<string, Field> declarations of a step's inputs, whose units and names the outputs have
---@field stream? StreamOptions
---@field jacobian? boolean

---@class StepDefinition
---@field input Field|table<string, Field>
---@field run fun(input: any, optimizers: table<string, Optimizer>): table<string, Tensor>?

---@class ModelDefinition
---@field name? string
---@field batch? integer
---@field input? Field|table<string, Field>
---@field target? Field|table<string, Field>
---@field net Module|function
---@field loss? Loss|Module|function
---@field optimizer? Optimizer
---@field schedule? Schedule
---@field clip_grad_norm? number
---@field accumulate? integer how many calls of the train step make one update
---@field jacobian? boolean whether generated code gets NAME_jacobian
---@field stream? StreamOptions
---@field functions? table<string, FunctionDefinition>
---@field steps? table<string, StepDefinition>
---@field optimizers? table<string, Optimizer>
---@field data? fun(entry: string): table, table?
---@field load? { ignore?: string[], optional?: string[], optional_prefix?: string }

---A function or a step: some inputs, and what runs on them.
---@class Routine
---@field name string
---@field stem string what the names of its types, macros and further entries start with
---@field path string for origins and errors
---@field place Place
---@field batch integer
---@field run Module
---@field inputs Field[]
---@field targets? Field[]
---@field outputs Field[] once it has been traced
---@field metrics? string[] the same
---@field loss? Loss|Module
---@field jacobian? boolean
---@field stream? StreamOptions
---@field streamer? Streamer
---@field output_files? table<string, FilePort> of a model file, by key
---@field state? { region: string, updates: Update[] } what its last run leaves in the workspace for the next call

---@class Model
---@field place Place
---@field name? string
---@field batch integer
---@field net Module
---@field predictor? Routine the function that `input` and `net` declare, with the loss
---@field optimizer? Optimizer
---@field accumulate integer
---@field functions Routine[] the predictor first, then by name
---@field steps Routine[] by name
---@field optimizers table<string, Optimizer>
---@field data? function
---@field load { ignore: string[], optional: string[], optional_prefix?: string }
---@field parameters Parameter[] and buffers
---@field owners table<Parameter, Module>
---@field constant_inputs? string[] as in model/description.h

local metatable = { __name = "model" }

local model = {}

---One row of floats: `nn.float { 784 }`, or `nn.float({ 2 }, { columns = { "x", "y" }, standardize = true })`.
---@param ... integer|Shape|FloatOptions
---@return Field
function nn.float(...)
  return fields.declare("float", ...)
end

---One row of 32-bit integers: `nn.int { 16 }`, or `nn.int({}, { classes = 10 })` for class labels.
---@param ... integer|Shape|IntOptions
---@return Field
function nn.int(...)
  return fields.declare("int", ...)
end

---One row of bytes or 16-bit integers. Arithmetic on them is in 32 bits, and `x:to "int8"` narrows a result again.
for _, storage in ipairs { "int8", "uint8", "int16" } do
  ---@param ... integer|Shape|IntOptions
  ---@return Field
  nn[storage] = function(...)
    return fields.declare(storage, ...)
  end
end

---@param given any
---@return { ignore: string[], optional: string[], optional_prefix?: string }
local function load_options(given)
  local options = check.options(given, { ignore = {}, optional = {}, optional_prefix = check.NONE })
  for _, key in ipairs { "ignore", "optional" } do
    for _, pattern in ipairs(check.list(options[key], "load." .. key)) do
      check.that(type(pattern) == "string", "load.%s must hold names, not %s", key, check.show(pattern))
    end
  end
  local prefix = options.optional_prefix
  check.that(prefix == nil or type(prefix) == "string", "load.optional_prefix must be a string")
  return options
end

---@type table<string, any>
local OPTIONS = { batch = 1, accumulate = 1, jacobian = false }
for name in ("name input target net loss optimizer schedule clip_grad_norm data stream load"):gmatch "%S+" do
  OPTIONS[name] = check.NONE
end
OPTIONS.functions, OPTIONS.steps, OPTIONS.optimizers = {}, {}, {}

-- These belong to the short way of declaring one function and one step.
local NEED_AN_INPUT =
  { "target", "loss", "optimizer", "schedule", "clip_grad_norm", "accumulate", "jacobian", "stream" }

local FUNCTION_OPTIONS =
  { input = check.NONE, run = check.NONE, target = check.NONE, stream = check.NONE, jacobian = false }
local STEP_OPTIONS = { input = check.NONE, run = check.NONE }

-- A checkpoint has other things under these.
local TAKEN_BY_THE_TRAINER = { carry = true, early_stopping = true, gradient = true }

---@param given any
---@return StreamOptions
local function stream_options(given)
  check.that(check.is_plain(given), "stream must be a table, as in stream = { axis = 1 }")
  local options =
    check.options(given, { axis = check.NONE, latency = 0, capacity = check.NONE, carry = false, warm_up = check.NONE })
  check.that(options.axis ~= nil, "stream needs the axis of time, as in stream = { axis = 1 }")
  return {
    axis = check.integer(options.axis, "the stream's axis"),
    capacity = options.capacity ~= nil and check.size(options.capacity, "the stream's capacity") or nil,
    carry = options.carry,
    latency = check.integer(options.latency, "the stream's latency", 0, 0x7fffffff),
    warm_up = options.warm_up ~= nil and check.size(options.warm_up, "the stream's warm_up") or nil,
  }
end

---@param given table<string, any>
---@param name string
---@param stem string
---@param run Module
---@return Routine
local function new_routine(given, name, stem, run)
  local prefix = stem == "" and "" or name .. "."
  return {
    name = name,
    stem = stem,
    path = stem == "" and "net" or name,
    place = stem == "" and core.place() or module.about(run).place,
    run = run,
    inputs = fields.list(given.input, "input", prefix),
    targets = given.target ~= nil and fields.list(given.target, "target", prefix) or nil,
    jacobian = given.jacobian,
    stream = given.stream ~= nil and stream_options(given.stream) or nil,
  }
end

---@param given any
---@param what string
---@return table<string, any> given
local function named(given, what)
  check.that(check.is_plain(given), "%ss must be a table with names, not %s", what, check.show(given))
  for name in pairs(given) do
    fields.check_key(name, what)
    check.that(not TAKEN_BY_THE_TRAINER[name] or what == "function", "the %s '%s' needs another name", what, name)
  end
  return given
end

---@param given any
---@param what "function"|"step"
---@param list Routine[]
---@return Routine[] list
local function add_routines(given, what, list)
  local function declare(name, definition)
    check.that(check.is_plain(definition), "must be a table, as in { input = nn.float { 3 }, run = ... }")
    local options = check.options(definition, what == "step" and STEP_OPTIONS or FUNCTION_OPTIONS)
    check.that(options.input ~= nil, "needs an input, as in input = nn.float { 784 }")
    local routine = new_routine(options, name, name .. "_", module.from(options.run, "run"))
    check.that(not (routine.stream and routine.stream.carry), "only the stream of net can carry state in training")
    return routine
  end
  for name, definition in pairs(named(given, what)) do
    list[#list + 1] = core.within(name, what, nil, declare, name, definition)
  end
  return list
end

---@param value any
---@param what string
local function check_optimizer(value, what)
  check.that(optimizer.is(value), "%s must be one such as nn.sgd { lr = 0.1 }, not %s", what, check.show(value))
end

---@param given table<string, any>
---@param net Module
---@return Routine
local function new_predictor(given, net)
  if given.optimizer ~= nil then
    check_optimizer(given.optimizer, "optimizer")
    optimizer.configure(given.optimizer, given)
  elseif next(given.optimizers) then
    check.that(
      not (given.schedule or given.clip_grad_norm),
      "each of optimizers takes its own schedule and clip_grad_norm"
    )
  end
  check.that(given.target == nil or given.loss ~= nil, "the model has a target but no loss")
  local predictor = new_routine(given, "predict", "", net)
  predictor.loss = given.loss ~= nil and (loss.is(given.loss) and given.loss or module.from(given.loss, "loss")) or nil
  for _, field in ipairs(predictor.inputs) do
    check.that(not field.output, "only a target can name an output")
  end
  return predictor
end

---@param definition ModelDefinition
---@return Model
function nn.model(definition)
  local given = check.options(definition, OPTIONS)
  local functions, steps = add_routines(given.functions, "function", {}), add_routines(given.steps, "step", {})
  if given.input == nil then
    check.that(#functions + #steps > 0, "the model needs an input, as in input = nn.float { 784 }")
    for _, name in ipairs(NEED_AN_INPUT) do
      local advice = name == "optimizer" and ": steps use those in optimizers = { NAME = ... }" or ""
      check.that(definition[name] == nil, "the model has no input, which its %s needs%s", name, advice)
    end
  end
  check.that(given.net ~= nil, "the model needs a net")
  if given.name ~= nil then
    fields.check_model_name(given.name, "name")
  end
  check.that(
    given.data == nil or type(given.data) == "function",
    "data must be a function, not %s",
    check.show(given.data)
  )
  local owners = { [given.optimizer or false] = "optimizer" }
  for name, value in pairs(named(given.optimizers, "optimizer")) do
    check_optimizer(value, "optimizers." .. name)
    check.that(#steps > 0, "the model has optimizers but no steps to use them")
    check.that(not owners[value], "%s and optimizers.%s are one optimizer: make one for each", owners[value], name)
    owners[value] = "optimizers." .. name
  end
  local net = module.from(given.net, "net")
  local predictor = given.input ~= nil and new_predictor(given, net) or nil
  if predictor then
    table.insert(functions, 1, predictor)
  end
  return setmetatable({
    place = core.place(),
    name = given.name,
    batch = check.size(given.batch, "batch"),
    net = net,
    predictor = predictor,
    optimizer = given.optimizer,
    accumulate = check.size(given.accumulate, "accumulate"),
    functions = functions,
    steps = steps,
    optimizers = given.optimizers,
    data = given.data,
    load = load_options(given.load),
  }, metatable)
end

---The short form's first, then the steps, then the other functions: the order in which fields are given statistics.
---@param self Model
---@return Routine[]
function model.routines(self)
  local all = { self.predictor }
  table.move(self.steps, 1, #self.steps, #all + 1, all)
  return table.move(self.functions, self.predictor and 2 or 1, #self.functions, #all + 1, all)
end

---@param value any
---@return boolean
function model.is(value)
  return getmetatable(value) == metatable
end

return model
