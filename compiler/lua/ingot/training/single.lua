-- The training of a model's single `loss` and `optimizer`: the state and the pieces that its entries are made of.
local Learner = require "ingot.training.learner"
local Trainer = require "ingot.training.trainer"
local core = require "ingot.core"
local forward = require "ingot.forward"

---The gradient of the loss's numerator for each trained parameter, and last the loss's denominator.
---@alias Sums Tensor[]

---@class Single
---@field model Model
---@field routine Routine
---@field trainer Trainer
---@field learner Learner
---@field step Tensor counts the calls of the train step
---@field forward_calls Tensor keeps apart the random numbers of forward passes that the caller runs
---@field pending? Sums what the train step has accumulated since its last update
local Single = {}
Single.__index = Single

---@param self Single
local function make_variables(self)
  local trainer, learner, routine = self.trainer, self.learner, self.routine
  if not self.step then
    self.step, self.forward_calls = trainer:variable("step", "int", 0), trainer:variable("forward_calls", "int", 0)
    learner:make_rate(trainer)
    learner.count = self.model.accumulate > 1 and trainer:variable("updates", "int", 0) or self.step
  end
  self:begin(routine.batch)
  local carrier = self:carrier()
  local pass = (routine.loss or carrier) and self:net(routine.batch)
  learner:make_state(
    trainer,
    pass and routine.loss and learner:gradients(forward.loss(routine, pass).loss) or learner.candidates
  )
  if self.model.accumulate > 1 then
    self.pending = {}
    for index, member in ipairs(learner.trained) do
      self.pending[index] = trainer:variable("gradient", "float", 0, member)
    end
    table.insert(self.pending, trainer:variable("denominator", "float", 0))
  end
  for _, variable in pairs(carrier and carrier.carry.variables or {}) do
    table.insert(trainer.initial, { variable = variable, value = 0 })
  end
end

---@param model Model
---@param trainer Trainer
---@return Single
function Single.new(model, trainer)
  local learner = Learner.new(nil, model.optimizer, model.parameters)
  local self = setmetatable({ model = model, routine = model.predictor, trainer = trainer, learner = learner }, Single)
  table.insert(trainer.pending, function()
    make_variables(self)
  end)
  return self
end

---Starts a trace with training behaviour.
---@param rows integer
---@param share? Tensor as for `Trainer.begin`
function Single:begin(rows, share)
  Trainer.begin(rows, function()
    return core.binary("hash", self.trainer.seed, self.step)
  end, share)
end

---The stream, if training carries state from segment to segment.
---@return Streamer?
function Single:carrier()
  local streamer = self.routine.streamer
  return streamer and streamer.carry and streamer
end

---Runs the net in the current scope.
---@param rows integer
---@param given? Tensor[] as for `forward.net`
---@return Pass pass
---@return Update[] updates of the carried state
function Single:net(rows, given)
  local streamer = self:carrier()
  if streamer then
    return streamer:segment(rows, given)
  end
  return forward.net(self.routine, rows, given), {}
end

---Runs the net and the loss as in training.
---@param trace Trace
---@param rows integer
---@param share? Tensor
---@return Objective
function Single:run(trace, rows, share)
  self:begin(rows, share)
  local pass, carried = self:net(rows)
  local objective = forward.loss(self.routine, pass)
  trace:take(pass.inputs)
  trace:take(objective.targets)
  trace:give(forward.scalar_ports(objective))
  trace:assign_all(carried)
  return objective
end

---The gradient of a scalar for each trained parameter.
---@param value Tensor
---@return Tensor[]
function Single:gradients(value)
  local reached, found = self.learner:gradients(value)
  local by_member, gradients = {}, {}
  for index, member in ipairs(reached) do
    by_member[member] = found[index]
  end
  for index, member in ipairs(self.learner.trained) do
    gradients[index] = by_member[member] or core.constant("float", member:sizes(), 0)
  end
  return gradients
end

---@param objective Objective
---@return Sums
function Single:sums(objective)
  local sums = self:gradients(objective.total)
  sums[#sums + 1] = objective.weight
  return sums
end

---One update, from the gradient of the loss over all that has been summed.
---@param trace Trace
---@param sums Sums
---@param is_due? Tensor as for `Learner:update`
function Single:update(trace, sums, is_due)
  local denominator, gradients = sums[#sums], {}
  local scale = not forward.is_summed(self.routine) and 1 / denominator:where(denominator:ne(0), 1)
  for index = 1, #sums - 1 do
    gradients[index] = scale and sums[index] * scale or sums[index]
  end
  self.learner:update(trace, self.learner.trained, gradients, is_due)
end

return Single
