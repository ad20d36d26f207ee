-- The trainer's state, and the traces that train: the whole step, and the same step in parts.
local check = require "ingot.check"
local core = require "ingot.core"
local forward = require "ingot.forward"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

---@class Update
---@field variable Tensor
---@field value Tensor

---Gradients of the loss's numerator, and its denominator, summed over calls.
---@class Sums
---@field gradients Tensor[] one for each trained parameter
---@field denominator Tensor

---@class Trainer
---@field model Model
---@field seed Tensor
---@field step Tensor
---@field forward_calls Tensor keeps apart the random numbers of forward passes that the caller runs
---@field learning_rate Tensor
---@field count Tensor the updates made: `step`, unless gradients are accumulated
---@field initial Update[] what each variable but the seed starts from
---@field trained? Parameter[] those that are not frozen and that the loss depends on
---@field states table<string, Tensor>[] the optimizer's, for each trained parameter
---@field pending? Sums what the train step has accumulated since its last update
---@field sums? Sums what the step in parts has accumulated
local Trainer = {}
Trainer.__index = Trainer

---@param updates Update[]
---@param variable Tensor
---@param value Tensor|number
local function assign(updates, variable, value)
  value = core.broadcast(operand.to(value, variable:dtype()), variable:sizes())
  updates[#updates + 1] = { variable = variable, value = value }
end

---@param name string
---@param like Parameter
---@param region "trainer"|"gradients"
---@param storage? "float"|"bf16"|"f16"
---@return Tensor
local function variable_like(name, like, region, storage)
  local options = { region = region, like = like:stored(), storage = storage }
  return core.variable(name .. "." .. like.names[1], "float", like:sizes(), options)
end

---@param model Model
---@return Trainer
function Trainer.new(model)
  local self = setmetatable({ model = model, initial = {}, states = {} }, Trainer)
  local function counter(name)
    local variable = core.variable(name, "int", {}, { region = "trainer" })
    assign(self.initial, variable, 0)
    return variable
  end
  self.seed = core.variable("seed", "int", {}, { region = "trainer" })
  self.step = counter "step"
  self.forward_calls = counter "forward_calls"
  self.learning_rate = core.variable("learning_rate", "float", {}, { region = "trainer" })
  assign(self.initial, self.learning_rate, model.optimizer and model.optimizer.lr or 0)
  self.count = model.accumulate > 1 and counter "updates" or self.step
  return self
end

---@param region "trainer"|"gradients"
---@return Sums
function Trainer:new_sums(region)
  local sums = { gradients = {}, denominator = core.variable("denominator", "float", {}, { region = region }) }
  for index, parameter in ipairs(self.trained) do
    sums.gradients[index] = variable_like("gradient", parameter, region)
  end
  return sums
end

---@param updates Update[]
---@param sums Sums
local function clear(updates, sums)
  assign(updates, sums.denominator, 0)
  for _, gradient in ipairs(sums.gradients) do
    assign(updates, gradient, 0)
  end
end

---Makes the state of the parameters that train.
---@param trained Parameter[]
function Trainer:adopt(trained)
  self.trained = trained
  for index, parameter in ipairs(trained) do
    self.states[index] = {}
    for name, state in pairs(self.model.optimizer and self.model.optimizer.state or {}) do
      self.states[index][name] = variable_like(name, parameter, "trainer", state.dtype)
      assign(self.initial, self.states[index][name], state.init)
    end
  end
  if self.model.accumulate > 1 then
    self.pending = self:new_sums "trainer"
    clear(self.initial, self.pending)
  end
end

---@return Parameter[]
function Trainer:unfrozen()
  local parameters = {}
  for _, parameter in ipairs(self.model.parameters) do
    if not (parameter.is_buffer or parameter.frozen) then
      parameters[#parameters + 1] = parameter
    end
  end
  return parameters
end

---The gradient of a scalar for each trained parameter. As in PyTorch, a parameter that gets none is not trained, not
---even by weight decay; the first call finds those.
---@param value Tensor
---@return Tensor[]
function Trainer:gradients(value)
  local parameters, stored = self.trained or self:unfrozen(), {}
  for index, parameter in ipairs(parameters) do
    stored[index] = parameter:stored()
  end
  local found, trained, gradients = core.gradients(value, nil, stored), {}, {}
  for index, parameter in ipairs(parameters) do
    if found[index] or self.trained then
      check.that(not parameter.question, "%s", parameter.question)
      trained[#trained + 1] = parameter
      gradients[#trained] = found[index] or core.constant("float", parameter:sizes(), 0)
    end
  end
  if not self.trained then
    self:adopt(trained)
  end
  return gradients
end

---Starts a trace of the net as it is in training.
---@param rows integer
---@param share? Tensor an int that keeps the random numbers of calls within one step apart
function Trainer:begin(rows, share)
  scope.reset {
    tracing = true,
    training = true,
    rows = rows,
    key = function()
      local key = core.binary("hash", self.seed, self.step)
      return share and key + share or key
    end,
  }
end

---What the layers of the current trace have done to their buffers.
---@return Update[]
function Trainer:buffer_updates()
  local updates = {}
  for _, buffer in ipairs(self.model.parameters) do
    if scope.updates[buffer] then
      assign(updates, buffer:stored(), scope.updates[buffer])
    end
  end
  return updates
end

---The model's stream, if training carries state from segment to segment.
---@return Streamer?
function Trainer:carrier()
  local streamer = self.model.streamer
  return streamer and streamer.carry and streamer
end

---Runs the net in the current trace.
---@param rows integer
---@param given? Tensor[] as for `forward.net`
---@return Pass pass
---@return Update[] updates of the carried state
function Trainer:net(rows, given)
  local streamer = self:carrier()
  if streamer then
    return streamer:segment(rows, given)
  end
  return forward.net(self.model, rows, given), {}
end

---Runs the net and the loss as in training.
---@param rows integer
---@param share? Tensor as for `begin`
---@return Pass pass
---@return Objective objective
---@return Update[] updates of the buffers and the carried state
function Trainer:run(rows, share)
  if self:carrier() and rows ~= self.model.batch then
    self:settle() -- the carried state has room for a whole batch
  end
  self:begin(rows, share)
  local pass, carried = self:net(rows)
  local objective = forward.loss(self.model, pass)
  local updates = self:buffer_updates()
  return pass, objective, table.move(carried, 1, #carried, #updates + 1, updates)
end

---Makes sure that the trained parameters are known and have their state.
function Trainer:settle()
  if self.trained then
    return
  elseif self.model.loss then
    local _, objective = self:run(self.model.batch)
    self:gradients(objective.loss)
  else
    if self:carrier() then
      self:begin(self.model.batch)
      self:net(self.model.batch) -- makes the state that is carried
    end
    self:adopt(self:unfrozen())
  end
end

---As torch.nn.utils.clip_grad_norm_.
---@param gradients Tensor[]
---@param parameters Parameter[]
---@param limit number
---@return Tensor[]
local function clip(gradients, parameters, limit)
  local total, clipped = operand.to(0.0), {}
  for index, gradient in ipairs(gradients) do
    total = total + gradient:square():sum() * parameters[index].norm_weight
  end
  local scale = (limit / (total:sqrt() + 1e-6)):minimum(1)
  for index, gradient in ipairs(gradients) do
    clipped[index] = gradient * scale
  end
  return clipped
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
  return value
end

---One update of every trained parameter, its state and the count of updates.
---@param gradients Tensor[]
---@return Update[]
function Trainer:optimize(gradients)
  local model, updates, lr = self.model, {}, self.learning_rate
  local _ <close> = scope.set("path", "optimizer")
  if model.clip_grad_norm then
    gradients = clip(gradients, self.trained, model.clip_grad_norm)
  end
  if model.schedule then
    lr = operand.to(model.schedule(lr, self.count:float()), "float")
    check.that(lr:dim() == 0, "the schedule must give a scalar, not %s", check.shape_text(lr:sizes()))
  end
  local count = self.count + 1
  for index, parameter in ipairs(self.trained) do
    local weight, state = parameter:stored(), {}
    for name, variable in next, self.states[index] do
      state[name] = variable
    end
    local step = { lr = lr, count = count:float(), name = parameter.names[1] }
    assign(updates, weight, fitted(model.optimizer.update(weight, gradients[index], state, step), weight, "weight"))
    for name in pairs(state) do
      check.that(self.states[index][name], "update sets state.%s, which the optimizer's state does not declare", name)
    end
    for name, variable in pairs(self.states[index]) do
      assign(updates, variable, fitted(state[name], variable, "state." .. name))
    end
  end
  assign(updates, self.count, count)
  return updates
end

---@param sums Sums
---@param objective Objective
---@param gradients Tensor[]
---@return Sums
local function added(sums, objective, gradients)
  local result = { gradients = {}, denominator = sums.denominator + objective.weight }
  for index, gradient in ipairs(gradients) do
    result.gradients[index] = sums.gradients[index] + gradient
  end
  return result
end

---The gradients of the loss over all that has been summed.
---@param sums Sums
---@return Tensor[]
function Trainer:averaged(sums)
  if forward.is_summed(self.model) then
    return sums.gradients
  end
  local scale, gradients = 1 / sums.denominator:where(sums.denominator:ne(0), 1), {}
  for index, gradient in ipairs(sums.gradients) do
    gradients[index] = gradient * scale
  end
  return gradients
end

---Adds to the pending sums, and at every `accumulate`th call updates from them instead.
---@param objective Objective
---@param gradients Tensor[]
---@return Update[]
function Trainer:accumulate(objective, gradients)
  local sums = added(self.pending, objective, gradients)
  local due = ((self.step + 1) % self.model.accumulate):eq(0)
  local updates = self:optimize(self:averaged(sums))
  for _, update in ipairs(updates) do
    update.value = update.value:where(due, update.variable)
  end
  assign(updates, self.pending.denominator, sums.denominator:masked_fill(due, 0))
  for index, gradient in ipairs(sums.gradients) do
    assign(updates, self.pending.gradients[index], gradient:masked_fill(due, 0))
  end
  assign(updates, self.step, self.step + 1)
  return updates
end

---Calls a method as the optimizer, for errors and origins.
---@param method function
---@param ... any
---@return Update[]
function Trainer:as_optimizer(method, ...)
  local optimizer = self.model.optimizer
  check.that(optimizer, "the model has no optimizer")
  ---@cast optimizer -nil
  return core.within("optimizer", optimizer.kind, optimizer.place, method, self, ...)
end

---@param seed Tensor
---@return Update[]
function Trainer:initialize(seed)
  self:settle()
  local streamer = self:carrier()
  local updates = streamer and streamer:reset_carry() or {}
  assign(updates, self.seed, seed)
  return table.move(self.initial, 1, #self.initial, #updates + 1, updates)
end

---@param rows integer
---@return Pass, Objective, Update[]
function Trainer:train(rows)
  local pass, objective, buffers = self:run(rows)
  local updates
  if self.model.accumulate > 1 then
    updates = self:as_optimizer(self.accumulate, objective, self:gradients(objective.total))
  else
    updates = self:as_optimizer(self.optimize, self:gradients(objective.loss))
  end
  return pass, objective, table.move(buffers, 1, #buffers, #updates + 1, updates)
end

---@return Sums
function Trainer:shared_sums()
  self:settle()
  self.sums = self.sums or self:new_sums "gradients"
  return self.sums
end

---@return Update[]
function Trainer:zero_grad()
  local updates = {}
  clear(updates, self:shared_sums())
  return updates
end

---@param rows integer
---@return Pass, Objective, Update[]
function Trainer:gradient(rows)
  local before = self:shared_sums()
  local pass, objective, updates = self:run(rows, before.denominator:ceil():int())
  local after = added(before, objective, self:gradients(objective.total))
  assign(updates, before.denominator, after.denominator)
  for index, gradient in ipairs(after.gradients) do
    assign(updates, before.gradients[index], gradient)
  end
  return pass, objective, updates
end

---@return Update[]
function Trainer:take_step()
  local sums = self:shared_sums()
  scope.reset {
    tracing = true,
    training = true,
    key = function()
      return core.binary("hash", self.seed, self.step)
    end,
  }
  return self:as_optimizer(function()
    local updates = self:optimize(self:averaged(sums))
    if self.pending then
      assign(updates, self.step, self.step + 1)
    end
    return updates
  end)
end

return Trainer
