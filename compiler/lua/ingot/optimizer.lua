-- What an optimizer is: a base learning rate, some state for each parameter, and a rule for one update.
local check = require "ingot.check"
local core = require "ingot.core"

---Float scalars, the same for every parameter.
---@class Step
---@field lr Tensor the learning rate, after the schedule
---@field count Tensor which update this is, from 1
---@field name string the parameter's

---@alias StateDefinition number|{ init?: number, dtype?: "float"|"bf16"|"f16" }
---@alias UpdateRule fun(weight: Tensor, gradient: Tensor, state: table<string, Tensor>, step: Step): Tensor

---@class OptimizerDefinition
---@field lr number
---@field state? table<string, StateDefinition?> tensors of each parameter's shape, by what they start from
---@field update UpdateRule returns the new weight, and assigns new values to the fields of `state`

---@class Optimizer
---@field kind string
---@field place Place
---@field lr number
---@field state table<string, { init: number, dtype: string }>
---@field update UpdateRule

local metatable = { __name = "optimizer" }

local optimizer = {}

---@param kind string
---@param definition OptimizerDefinition
---@return Optimizer
function optimizer.new(kind, definition)
  local options = check.options(definition, { lr = check.NONE, state = {}, update = check.NONE })
  check.that(type(options.update) == "function", "update must be a function, not %s", check.show(options.update))
  check.that(check.is_plain(options.state), "state must be a table, as in { momentum = 0 }")
  local state = {}
  for name, given in pairs(options.state) do
    check.that(type(name) == "string" and name:find "^[%a_][%w_]*$", "state needs names, as in { momentum = 0 }")
    state[name] = check.options(type(given) == "number" and { init = given } or given, { init = 0, dtype = "float" })
    check.number(state[name].init, "init")
    check.choice(state[name].dtype, "dtype", { "float", "bf16", "f16" })
  end
  return setmetatable({
    kind = kind,
    place = core.place(),
    lr = check.number(options.lr, "lr", 0),
    state = state,
    update = options.update,
  }, metatable)
end

---@param value any
---@return boolean
function optimizer.is(value)
  return getmetatable(value) == metatable
end

return optimizer
