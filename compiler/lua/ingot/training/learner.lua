-- An optimizer at work on a model: the parameters that it trains, its state for each, and one update of them.
local check = require "ingot.check"
local core = require "ingot.core"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"
local select_parameters = require "ingot.training.selection"
local sparse = require "ingot.training.sparse"

---@class Learner
---@field name? string nil for a model's single optimizer
---@field optimizer? Optimizer nil if the model only gives gradients
---@field candidates Parameter[] those that it may train
---@field rules table<Parameter, Rule>
---@field trained Parameter[] the candidates that some loss gives a gradient
---@field states table<Parameter, table<string, Tensor>>
---@field rate Tensor the base learning rate
---@field count Tensor the updates made
---@field counts table<Parameter, Tensor> the same for those that some updates leave out, as PyTorch counts them
local Learner = {}
Learner.__index = Learner

---Calls a function as the optimizer, for errors and origins.
---@param body function
---@param ... any
---@return any ...
function Learner:within(body, ...)
  local optimizer, path = self.optimizer, self.name and "optimizer." .. self.name or "optimizer"
  return core.within(path, optimizer and optimizer.kind or "", optimizer and optimizer.place, body, ...)
end

---@param self Learner
---@param parameters Parameter[]
local function choose(self, parameters)
  local optimizer, unfrozen = self.optimizer, {}
  for _, candidate in ipairs(parameters) do
    unfrozen[#unfrozen + 1] = not (candidate.is_buffer or candidate.frozen) and candidate or nil
  end
  local what = "the parameters of net that are not frozen"
  local chosen = optimizer and optimizer.params ~= nil and select_parameters(optimizer.params, unfrozen, what)
  for _, candidate in ipairs(unfrozen) do
    self.candidates[#self.candidates + 1] = (not chosen or chosen[candidate]) and candidate or nil
  end
  for _, group in ipairs(optimizer and optimizer.groups or {}) do
    for member in next, select_parameters(group.params, self.candidates, "this optimizer's parameters") do
      self.rules[member] = self.rules[member] or group.rule
    end
  end
end

---@param name string?
---@param optimizer Optimizer?
---@param parameters Parameter[] the model's
---@return Learner
function Learner.new(name, optimizer, parameters)
  local fields =
    { name = name, optimizer = optimizer, candidates = {}, rules = {}, trained = {}, states = {}, counts = {} }
  local self = setmetatable(fields, Learner)
  self:within(choose, self, parameters)
  return self
end

---@param name string
---@return string name as the trainer has it
function Learner:named(name)
  return self.name and self.name .. "." .. name or name
end

---@param trainer Trainer
function Learner:make_rate(trainer)
  self.rate = trainer:variable(self:named "learning_rate", "float", self.optimizer and self.optimizer.rule.lr or 0)
end

---@param trainer Trainer
---@param trained Parameter[]
function Learner:make_state(trainer, trained)
  for _, member in ipairs(trained) do
    self:within(check.that, not member.question, "%s", member.question)
  end
  self.trained = trained
  for _, member in ipairs(trained) do
    local rule = self.rules[member] or self.optimizer and self.optimizer.rule
    self.states[member], self.rules[member] = {}, rule
    for name, state in pairs(rule and rule.state or {}) do
      self.states[member][name] = trainer:variable(self:named(name), "float", state.init, member, state.dtype)
    end
  end
end

---The gradients of a scalar. As in PyTorch, a parameter that gets none is not trained, not even by weight decay. One
---that has changed in this call gets the sum over all the values that it has had.
---@param value Tensor
---@return Parameter[] reached
---@return Tensor[] gradients
function Learner:gradients(value)
  local owners, tensors, sums = table.move(self.candidates, 1, #self.candidates, 1, {}), {}, {}
  for index, candidate in ipairs(owners) do
    tensors[index], sums[candidate] = candidate:stored(), false
  end
  for _, version in ipairs(scope.versions) do
    if sums[version.parameter] == false then
      owners[#owners + 1], tensors[#tensors + 1] = version.parameter, version.value
    end
  end
  for index, gradient in ipairs(core.gradients(value, nil, tensors)) do
    local sum = sums[owners[index]]
    sums[owners[index]] = sum and gradient and sum + gradient or sum or gradient
  end
  local reached, gradients = {}, {}
  for _, candidate in ipairs(self.candidates) do
    if sums[candidate] then
      reached[#reached + 1], gradients[#gradients + 1] = candidate, sums[candidate]
    end
  end
  return reached, gradients
end

---As torch.nn.utils.clip_grad_norm_.
---@param gradients Tensor[]
---@param parameters Parameter[]
---@param limit number
---@return Tensor[]
local function clip(gradients, parameters, limit)
  local total, clipped = operand.to(0.0), {}
  for index, gradient in ipairs(gradients) do
    total = total + sparse.sum_of_squares(gradient) * parameters[index].norm_weight
  end
  local scale = (limit / (total:sqrt() + 1e-6)):minimum(1)
  for index, gradient in ipairs(gradients) do
    clipped[index] = gradient * scale
  end
  return clipped
end

---A group's rate keeps its ratio to the base rate, and is scheduled like it.
---@param rule Rule
---@param count Tensor
---@return Tensor
function Learner:scheduled_rate(rule, count)
  local optimizer, rate = self.optimizer --[[@as Optimizer]], self.rate
  if rule.lr ~= optimizer.rule.lr then
    rate = optimizer.rule.lr > 0 and rate * (rule.lr / optimizer.rule.lr) or operand.to(rule.lr, "float")
  end
  rate = optimizer.schedule and operand.to(optimizer.schedule(rate, count:float()), "float") or rate
  check.that(rate:dim() == 0, "the schedule must give a scalar, not %s", check.shape_text(rate:sizes()))
  return rate
end

---@param value any
---@param variable Tensor
---@param what string
---@return Tensor
local function fitted(value, variable, what)
  check.that(value ~= nil, "update gave no %s", what)
  value = operand.to(value, "float")
  if value:dim() > 0 and not check.same_shape(value:sizes(), variable:sizes()) then
    check.fail("the new %s is %s, not %s", what, check.shape_text(value:sizes()), check.shape_text(variable:sizes()))
  end
  return core.broadcast(value, variable:sizes())
end

---@param self Learner
---@param trace Trace
---@param parameters Parameter[]
---@param gradients Tensor[]
---@param is_due Tensor?
local function update(self, trace, parameters, gradients, is_due)
  local _ <close> = scope.set("path", "optimizer")
  local _ <close> = scope.set("key", scope.common_key)
  local limit, rates, counts = self.optimizer.clip_grad_norm, {}, { self.count }
  gradients = limit and clip(gradients, parameters, limit) or gradients
  local function either(new, old)
    return is_due and new:where(is_due, old) or new
  end
  for index, member in ipairs(parameters) do
    local rule, variables, weight, state = self.rules[member], self.states[member], member:current(), {}
    check.that(variables, "'%s' gets a gradient with %d rows, but not with a whole batch", member.names[1], scope.rows)
    for name, variable in next, variables do
      state[name] = trace:read(variable)
    end
    local count = self.counts[member] or self.count
    rates[rule], counts[#counts + 1] = rates[rule] or self:scheduled_rate(rule, trace:read(self.count)), count
    local step = { lr = rates[rule], count = (trace:read(count) + 1):float(), name = member.names[1] }
    local apply = rule.is_sparse and sparse.on_rows(rule.update) or rule.update
    local updated = fitted(apply(weight, gradients[index], state, step), weight, "weight")
    parameter.assign(member, either(updated, weight))
    for name in pairs(state) do
      check.that(variables[name], "update sets state.%s, which the optimizer's state does not declare", name)
    end
    for name, variable in pairs(variables) do
      trace:assign(variable, either(fitted(state[name], variable, "state." .. name), trace:read(variable)))
    end
  end
  local is_counted = {}
  for _, count in ipairs(counts) do
    if not is_counted[count] then
      trace:assign(count, either(trace:read(count) + 1, trace:read(count)))
    end
    is_counted[count] = true
  end
end

---One update of some parameters, of their state and of the count of updates.
---@param trace Trace
---@param parameters Parameter[]
---@param gradients Tensor[]
---@param is_due? Tensor a bool scalar, without which nothing changes
function Learner:update(trace, parameters, gradients, is_due)
  self:within(update, self, trace, parameters, gradients, is_due)
end

return Learner
