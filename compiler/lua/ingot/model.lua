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

---@class ModelDefinition
---@field name? string
---@field batch? integer
---@field input Field|table<string, Field>
---@field target? Field|table<string, Field>
---@field net Module|function
---@field loss? Loss|Module|function
---@field optimizer? Optimizer
---@field schedule? fun(lr: Tensor, step: Tensor): Tensor|number
---@field clip_grad_norm? number
---@field accumulate? integer how many calls of the train step make one update
---@field jacobian? boolean whether generated code gets NAME_jacobian
---@field data? fun(): table, table?
---@field stream? StreamOptions
---@field load? { ignore?: string[], optional?: string[], optional_prefix?: string }

---@class Model
---@field place Place
---@field name? string
---@field batch integer
---@field inputs Field[]
---@field targets? Field[]
---@field outputs Field[]
---@field metrics? string[]
---@field net Module
---@field loss? Loss|Module
---@field optimizer? Optimizer
---@field schedule? fun(lr: Tensor, step: Tensor): Tensor|number
---@field clip_grad_norm? number
---@field accumulate integer
---@field jacobian boolean
---@field data? function
---@field stream? StreamOptions
---@field streamer? Streamer
---@field load { ignore: string[], optional: string[], optional_prefix?: string }
---@field parameters Parameter[] and buffers
---@field owners table<Parameter, Module>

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

---@param given any
---@return StreamOptions
local function stream_options(given)
  check.that(check.is_plain(given), "stream must be a table, as in stream = { axis = 1 }")
  local options = check.options(given, { axis = check.NONE, capacity = check.NONE, carry = false })
  check.that(options.axis ~= nil, "stream needs the axis of time, as in stream = { axis = 1 }")
  return {
    axis = check.integer(options.axis, "the stream's axis"),
    capacity = options.capacity ~= nil and check.size(options.capacity, "the stream's capacity") or nil,
    carry = options.carry,
  }
end

---@param definition ModelDefinition
---@return Model
function nn.model(definition)
  local given = check.options(definition, OPTIONS)
  check.that(given.input ~= nil, "the model needs an input, as in input = nn.float { 784 }")
  check.that(given.net ~= nil, "the model needs a net")
  if given.name ~= nil then
    fields.check_model_name(given.name, "name")
  end
  if given.optimizer ~= nil and not optimizer.is(given.optimizer) then
    check.fail("optimizer must be one such as nn.sgd { lr = 0.1 }, not %s", check.show(given.optimizer))
  end
  for _, name in ipairs { "schedule", "data" } do
    check.that(
      given[name] == nil or type(given[name]) == "function",
      "%s must be a function, not %s",
      name,
      check.show(given[name])
    )
  end
  check.that(given.target == nil or given.loss ~= nil, "the model has a target but no loss")
  return setmetatable({
    place = core.place(),
    name = given.name,
    batch = check.size(given.batch, "batch"),
    inputs = fields.list(given.input, "input"),
    targets = given.target ~= nil and fields.list(given.target, "target") or nil,
    net = module.from(given.net, "net"),
    loss = given.loss ~= nil and (loss.is(given.loss) and given.loss or module.from(given.loss, "loss")) or nil,
    optimizer = given.optimizer,
    schedule = given.schedule,
    clip_grad_norm = given.clip_grad_norm ~= nil and check.number(given.clip_grad_norm, "clip_grad_norm", 0) or nil,
    accumulate = check.size(given.accumulate, "accumulate"),
    jacobian = given.jacobian,
    data = given.data,
    stream = given.stream ~= nil and stream_options(given.stream) or nil,
    load = load_options(given.load),
  }, metatable)
end

---@param value any
---@return boolean
function model.is(value)
  return getmetatable(value) == metatable
end

return model
