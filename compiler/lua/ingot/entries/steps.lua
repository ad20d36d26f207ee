-- The entries of a script's own training steps.
local Learner = require "ingot.training.learner"
local Trace = require "ingot.trace"
local Trainer = require "ingot.training.trainer"
local check = require "ingot.check"
local core = require "ingot.core"
local entries = require "ingot.entries"
local forward = require "ingot.forward"
local module = require "ingot.module"
local operand = require "ingot.operand"
local random = require "ingot.random"
local scope = require "ingot.scope"

local steps = {}

---Runs a step in the current scope. Its loss is the metric of that name, or else the sum of all that it minimizes.
---@param model Model
---@param routine Routine
---@param trace Trace
---@param minimize? fun(name: string, loss: Tensor)
function steps.run(model, routine, trace, minimize)
  local names, total = {}, nil
  for name, optimizer in pairs(model.optimizers) do
    names[optimizer] = name
  end
  function scope.minimize(optimizer, loss)
    check.that(names[optimizer], "this optimizer is not one of the model's optimizers")
    loss = forward.scalar(loss, "the loss")
    total = total and total + loss or loss
    if minimize then
      minimize(names[optimizer], loss)
    end
  end
  local inputs, values = forward.inputs(routine.inputs, scope.rows)
  trace:take(inputs)
  local result = forward.call(routine, values, module.about(routine.run).arity ~= 1 and model.optimizers or nil)
  total = total or operand.to(0.0)
  local is_empty = result == nil or check.is_plain(result) and next(result) == nil
  local metrics = forward.checking(routine, forward.metrics, routine, is_empty and { loss = total } or result)
  for _, port in ipairs(metrics) do
    total = port.key == "loss" and port.value or total
  end
  trace:give(forward.scalar_ports { loss = total, weight = operand.to(scope.rows, "float"), metrics = metrics })
end

---@class Steps
---@field model Model
---@field trainer Trainer
---@field learners table<string, Learner>
---@field calls table<Routine, Tensor> counts those of each step

---@param self Steps
---@param routine Routine
---@param rows integer
---@param rank? Tensor
local function begin(self, routine, rows, rank)
  Trainer.begin(rows, function()
    return random.named(core.binary("hash", self.trainer.seed, self.calls[routine]), routine.name)
  end, rank)
end

---For each optimizer, the calls of `minimize` that give each parameter a gradient, as a text. That for all of its calls
---is under the learner itself.
---@param self Steps
---@return table<string, table<Parameter|Learner, string>>
local function survey(self)
  local uses, count = {}, 0
  for _, routine in ipairs(self.model.steps) do
    self.calls[routine] = self.calls[routine] or self.trainer:variable(routine.name .. ".calls", "int", 0)
    begin(self, routine, routine.batch)
    steps.run(self.model, routine, Trace.new(), function(name, loss)
      local learner = self.learners[name]
      local reached = learner:gradients(loss)
      check.that(#reached > 0, "this loss depends on none of the parameters of the optimizer '%s'", name)
      uses[name], count = uses[name] or {}, count + 1
      uses[name][learner] = (uses[name][learner] or "") .. " " .. count
      for _, member in ipairs(reached) do
        uses[name][member] = (uses[name][member] or "") .. " " .. count
      end
    end)
  end
  return uses
end

---@param self Steps
local function make_variables(self)
  local uses, trainer = survey(self), self.trainer
  for name, learner in pairs(self.learners) do
    learner:within(check.that, uses[name], "no step calls optimizers.%s:minimize(loss)", name)
  end
  for name, learner in pairs(self.learners) do
    learner.count = trainer:variable(learner:named "step", "int", 0)
    learner:make_rate(trainer)
    local trained, counts = {}, { [uses[name][learner]] = learner.count }
    for _, member in ipairs(learner.candidates) do
      local calls = uses[name][member]
      if calls then
        counts[calls] = counts[calls] or trainer:variable(learner:named("step." .. member.names[1]), "int", 0)
        trained[#trained + 1], learner.counts[member] = member, counts[calls]
      end
    end
    learner:make_state(trainer, trained)
  end
end

---The means of some values over all the rows of all ranks.
---@param trace Trace
---@param values Tensor[]
---@return Tensor[]
local function mean_over_ranks(trace, values)
  local weighted = {}
  for index, value in ipairs(values) do
    weighted[index] = value * scope.rows
  end
  weighted[#weighted + 1] = operand.to(scope.rows, "float")
  local sums = trace:summed_over_ranks(weighted)
  local scale = 1 / table.remove(sums)
  for index, sum in ipairs(sums) do
    sums[index] = sum * scale
  end
  return sums
end

---@param self Steps
---@param routine Routine
---@param trace Trace
---@param rows integer
---@param rank? Tensor of this process, if several share the step
local function train(self, routine, trace, rows, rank)
  self.trainer:settle()
  begin(self, routine, rows, rank)
  local total = nil
  steps.run(self.model, routine, trace, function(name, loss)
    local reached, gradients = self.learners[name]:gradients(loss)
    if rank then
      gradients[#gradients + 1] = loss
      gradients = mean_over_ranks(trace, gradients)
      loss = table.remove(gradients)
    end
    total = total and total + loss or loss
    self.learners[name]:update(trace, reached, gradients)
  end)
  trace:take { rank and { role = "seed", value = rank, phase = 0 } or nil }
  if total then
    forward.require_finite(trace, total)
  end
  trace:keep(self.model.parameters)
  trace:assign(self.calls[routine], self.calls[routine] + 1)
end

---@param self Steps
---@param routine Routine
local function add_step(self, routine)
  local function add(name, build)
    return entries.add({
      name = name,
      structs = { params = "writes", trainer = "writes" },
      needs = { "trainer_init" },
      metrics = routine.metrics,
      reports = "metric",
      counter = routine.name .. ".calls",
      build = build,
    }, routine)
  end
  local entry = add(routine.name, function(trace, rows)
    train(self, routine, trace, rows)
  end)
  entry.is_offered = true
  entry.summary = "The script's training step, on exactly #_BATCH rows. `metrics` may be NULL. Nothing is updated "
    .. "after INGOT_ERROR_INDEX, for an index or label out of range, or INGOT_ERROR_NOT_FINITE, for any of its losses."
  entry.variants.shared = add(routine.name .. ".shared", function(trace, rows)
    train(self, routine, trace, rows, core.input("seed", "int", {}))
  end).name
  entry.variants.evaluation = entries.add({
    name = routine.name .. ".evaluation",
    structs = { params = "reads", workspace = "writes" },
    needs = { "seed" },
    metrics = routine.metrics,
    build = function(trace, rows)
      random.begin_inference(routine.name, rows)
      steps.run(self.model, routine, trace)
      random.end_inference(trace)
    end,
  }, routine).name
end

---@param model Model
---@param trainer Trainer
---@return Learner[] by name
function steps.add(model, trainer)
  local self, learners = { model = model, trainer = trainer, learners = {}, calls = {} }, {}
  for name, optimizer in pairs(model.optimizers) do
    self.learners[name] = Learner.new(name, optimizer, model.parameters)
    learners[#learners + 1] = self.learners[name]
  end
  table.insert(trainer.pending, function()
    make_variables(self)
  end)
  for _, routine in ipairs(model.steps) do
    add_step(self, routine)
  end
  return learners
end

return steps
