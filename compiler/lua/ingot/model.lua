-- What a script declares: its arguments, its inputs and targets, and the model.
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
local declared_arguments = {}
local asked_for_config = false

local model = {}

---As tonumber, but nil for what that would wrap around or make infinite.
---@param text string
---@return number?
local function to_number(text)
  local number = tonumber(text)
  local wraps = #(text:match "^%s*[-+]?0[xX]0*(%x+)%s*$" or "") >= 16
  return number and not wraps and -math.huge < number and number < math.huge and number or nil
end

---@param name string
---@param text string
---@param default number|string|boolean
---@return number|string|boolean
local function parse_argument(name, text, default)
  local value, needed
  if type(default) == "string" then
    value = text
  elseif type(default) == "boolean" then
    value, needed = ({ ["true"] = true, ["false"] = false, ["1"] = true, ["0"] = false })[text], "true or false"
  elseif math.type(default) == "integer" then
    value, needed = to_number(text) and math.tointeger(to_number(text)), "a whole number"
  else
    value, needed = to_number(text) and to_number(text) + 0.0, "a number"
  end
  check.that(value ~= nil, "-D %s=%s: %s must be %s, like its default %s", name, text, name, needed, default)
  return value --[[@as number|string|boolean]]
end

---Settings that `-D NAME=VALUE` overrides. Each default gives its type.
---@generic T: table
---@param defaults T
---@return T
function nn.args(defaults)
  check.that(check.is_plain(defaults), "takes a table of defaults, as in { hidden = 128 }")
  local arguments = {}
  for name, default in pairs(defaults) do
    local kind = type(default)
    check.that(type(name) == "string", "each argument needs a name, as in { hidden = 128 }")
    check.that(
      kind == "number" or kind == "string" or kind == "boolean",
      "%s must be a number, string or boolean",
      name
    )
    arguments[name], declared_arguments[name] = default, true
  end
  for _, define in ipairs(core.defines) do
    local name, text = define:match "^([^=]*)=(.*)$"
    if name and defaults[name] ~= nil then
      arguments[name] = parse_argument(name, text, defaults[name])
    end
  end
  return arguments
end

---The config.json that came with the weights or, if there is none, `fallback`. -D overrides the entries that `fallback`
---has.
---@param fallback table<string, number|string|boolean>
---@return table<string, any>
function nn.config(fallback)
  local config = nn.args(fallback)
  asked_for_config = true
  if not core.config then
    return config
  end
  local published = core.read_json(core.config)
  check.that(check.is_plain(published), "%s must hold an object", core.config)
  for _, define in ipairs(core.defines) do
    local name = define:match "^([^=]*)="
    if fallback[name] ~= nil then
      published[name] = config[name]
    end
  end
  return published
end

---@return boolean
function model.has_config()
  return asked_for_config
end

---Fails if a -D names nothing that the script declared.
function model.check_defines()
  for _, define in ipairs(core.defines) do
    local name = define:match "^([^=]+)="
    check.that(name, "-D %s: expected NAME=VALUE", define)
    if not declared_arguments[name] then
      check.fail(
        "-D %s: the script has no argument '%s'%s",
        define,
        name,
        check.suggestion(name, declared_arguments, true)
      )
    end
  end
end

---Reads a JSON file, whose path is relative to the script's folder. A null is nil.
---@param path string
---@return any
function nn.read_json(path)
  check.that(type(path) == "string", "the path must be a string, not %s", check.show(path))
  return core.read_json(path)
end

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
