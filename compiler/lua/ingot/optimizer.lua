-- What an optimizer is: a base learning rate, some state for each parameter, and a rule for one update.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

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

-- A step of `relative` times a 16-bit value, but at least `least`, ends nearest to the next such value.
local STEPS = { bf16 = { relative = 1.25 * 2 ^ -8 }, f16 = { relative = 1.25 * 2 ^ -11, least = 2 ^ -24 } }

local optimizer = {}

---One of the two 16-bit values around each element, with the chances that make its expected value exact.
---@param value Tensor
---@param dtype "bf16"|"f16"
---@param chance Tensor uniform in [0, 1)
---@return Tensor
local function rounded_stochastically(value, dtype, chance)
  local near = value:to(dtype)
  local excess, step = value - near, near:abs() * STEPS[dtype].relative
  step = STEPS[dtype].least and step:maximum(STEPS[dtype].least) or step
  local far = (near + step:where(excess:gt(0), -step)):to(dtype)
  return far:where((chance * (far - near):abs()):lt(excess:abs()), near)
end

---The rule, with its 16-bit state rounded stochastically. Rounding to nearest would drop every change of less than
---half a step, such as the decay of Adam's second moment.
---@param update UpdateRule
---@param definitions table<string, { dtype: string }>
---@return UpdateRule
local function with_rounding(update, definitions)
  return function(weight, gradient, state, step)
    local path = "optimizer." .. step.name
    local result, chance = update(weight, gradient, state, step), nil
    local _ <close> = scope.set("path", path)
    for name, definition in pairs(definitions) do
      local value = STEPS[definition.dtype] and state[name] and operand.to(state[name], "float")
      -- The trainer reports a value that is missing or of another shape.
      if value and (value:dim() == 0 or check.same_shape(value:sizes(), weight:sizes())) then
        chance = chance or library.F.rand_like(weight)
        state[name] = rounded_stochastically(value, definition.dtype, chance)
      end
    end
    return result
  end
end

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
    update = with_rounding(options.update, state),
  }, metatable)
end

---@param value any
---@return boolean
function optimizer.is(value)
  return getmetatable(value) == metatable
end

return optimizer
