-- What an optimizer is: a base learning rate, some state for each parameter, and a rule for one update. Groups of its
-- parameters may have a rule of their own.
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

---@class OptimizerDefinition: OptimizerOptions
---@field lr number
---@field state? table<string, StateDefinition?> tensors of each parameter's shape, by what they start from
---@field update UpdateRule returns the new weight, and assigns new values to the fields of `state`
---@field is_sparse? boolean `update` is given only the rows that were looked up, and the others stay as they are

---@class Rule
---@field lr number
---@field state table<string, { init: number, dtype: string }>
---@field update UpdateRule
---@field is_sparse? boolean

---A layer, a parameter, a pattern on whole names, or a list of those.
---@alias Selection any

---What every optimizer takes, beside its own options.
---@class OptimizerOptions
---@field params? Selection by default all
---@field groups? table[] each has `params`, and the options that differ for them
---@field schedule? Schedule
---@field clip_grad_norm? number

---@class Optimizer
---@field kind string
---@field place Place
---@field rule Rule
---@field params? Selection
---@field groups { params: Selection, rule: Rule }[]
---@field schedule? Schedule
---@field clip_grad_norm? number
local Optimizer = {}

local metatable = { __name = "optimizer", __index = Optimizer }

-- The options of every kind, and whether a group may have them.
local COMMON_OPTIONS = { params = true, groups = false, schedule = false, clip_grad_norm = false }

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

---@param definition OptimizerDefinition
---@return Rule
local function new_rule(definition)
  check.that(type(definition.update) == "function", "update must be a function, not %s", check.show(definition.update))
  check.that(check.is_plain(definition.state), "state must be a table, as in { momentum = 0 }")
  local state = {}
  for name, given in pairs(definition.state) do
    check.that(type(name) == "string" and name:find "^[%a_][%w_]*$", "state needs names, as in { momentum = 0 }")
    local options = type(given) == "number" and { init = given } or given --[[@as table]]
    state[name] = check.options(options, { init = 0, dtype = "float" })
    check.number(state[name].init, "init")
    check.choice(state[name].dtype, "dtype", { "float", "bf16", "f16" })
  end
  return {
    lr = check.number(definition.lr, "lr", 0),
    state = state,
    update = with_rounding(definition.update, state),
    is_sparse = definition.is_sparse,
  }
end

---Takes the options that a model may give its single optimizer too.
---@param self Optimizer
---@param options { schedule?: Schedule, clip_grad_norm?: number }
function optimizer.configure(self, options)
  local schedule, limit = options.schedule, options.clip_grad_norm
  if schedule ~= nil and type(schedule) ~= "function" then
    check.fail("schedule must be a function, not %s", check.show(schedule))
  end
  check.that(not (schedule and self.schedule), "both the model and its optimizer have a schedule")
  check.that(not (limit and self.clip_grad_norm), "both the model and its optimizer have a clip_grad_norm")
  self.schedule = schedule or self.schedule
  self.clip_grad_norm = limit ~= nil and check.number(limit, "clip_grad_norm", 0) or self.clip_grad_norm
end

---@param kind string
---@param given? table<string, any>
---@param defaults table<string, any> of this kind's own options
---@param define fun(options: table<string, any>): OptimizerDefinition
---@return Optimizer
function optimizer.new(kind, given, defaults, define)
  for name in next, COMMON_OPTIONS do
    defaults[name] = check.NONE
  end
  local function rule_for(options)
    for key, default in pairs(defaults) do
      if type(default) == "number" then
        check.number(options[key], key, 0)
      end
    end
    return new_rule(define(options))
  end
  local options = check.options(given, defaults)
  local self = { kind = kind, place = core.place(), rule = rule_for(options), params = options.params, groups = {} }
  optimizer.configure(self, options)
  for index, group in ipairs(check.list(options.groups or {}, "groups")) do
    check.that(check.is_plain(group) and group.params ~= nil, 'each group needs params, as in { params = "bias$" }')
    local merged = check.options(given, defaults)
    check.options(group, defaults)
    for key, value in pairs(group) do
      check.that(COMMON_OPTIONS[key] ~= false, "%s is for the whole optimizer, not for a group", key)
      merged[key] = value
    end
    self.groups[index] = { params = group.params, rule = rule_for(merged) }
  end
  return setmetatable(self, metatable)
end

---@param value any
---@return boolean
function optimizer.is(value)
  return getmetatable(value) == metatable
end

---One update of this optimizer's parameters, and of no others, from the gradient of a scalar.
---@type fun(self: Optimizer, loss: Tensor)
Optimizer.minimize = core.entry("minimize", function(self, loss)
  check.that(optimizer.is(self), "is a method, as in optimizers.critic:minimize(loss)")
  check.that(scope.minimize, "only the run function of a step can minimize")
  check.that(loss ~= nil, "needs the loss")
  check.that(not scope.loop, "a scan cannot minimize: do that after it")
  scope.minimize(self, loss)
end)

return optimizer
