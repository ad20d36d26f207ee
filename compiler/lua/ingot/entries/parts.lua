-- The same step in parts, around gradients that the caller holds.
local core = require "ingot.core"
local entries = require "ingot.entries"
local fields = require "ingot.fields"
local forward = require "ingot.forward"
local library = require "ingot.library"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

local NEEDS = { "trainer_init", "reset_carry", "zero_grad", "step" }

---@type Sums
local sums

---Counts the calls of `backward`, whose gradients have no denominator and so cannot be added to those of a mean.
---@type Tensor
local passes

---Grows with each call of `accumulate`, and keeps their random numbers apart.
---@type Tensor
local share

---@param single Single
local function make_sums(single)
  single.trainer:settle()
  if sums then
    return
  end
  local denominator = core.variable("denominator", "float", {}, { region = "gradients" })
  sums, passes = {}, core.variable("passes", "float", {}, { region = "gradients" })
  share = core.variable("share", "float", {}, { region = "gradients" })
  for index, member in ipairs(single.learner.trained) do
    local options = { region = "gradients", like = member:stored() }
    sums[index] = core.variable("gradient." .. member.names[1], "float", member:sizes(), options)
  end
  sums[#sums + 1] = denominator
end

---@param single Single
---@param trace Trace
---@param rows integer
local function accumulate(single, trace, rows)
  make_sums(single)
  local objective = single:run(trace, rows, share:int())
  trace:assign(share, share + objective.weight:ceil():maximum(1))
  trace:guard(passes:ne(0), "argument")
  forward.require_finite(trace, objective.total)
  trace:keep(single.model.parameters)
  for index, value in ipairs(single:sums(objective)) do
    trace:assign(sums[index], sums[index] + value)
  end
end

---The forward pass, the backward pass for the parameters, and then for the inputs: a phase each. The caller gives a
---later phase no inputs of the first, so the net reads copies of them.
---@param single Single
---@param trace Trace
---@param rows integer
local function trace_passes(single, trace, rows)
  make_sums(single)
  single:begin(rows, single.forward_calls)
  local inputs, copies = forward.inputs(single.routine.inputs, rows)
  local wanted, trained = {}, single.learner.trained
  for index, member in ipairs(trained) do
    wanted[index] = member:stored()
  end
  for index, value in ipairs(copies) do
    copies[index] = core.barrier(value, value)
    wanted[#wanted + 1] = copies[index]
  end
  scope.differentiated = copies
  local pass, carried = single:net(rows, copies)
  trace:take(inputs)
  trace:give(pass.outputs)
  trace:keep(single.model.parameters)
  trace:assign_all(carried)
  trace:assign(single.forward_calls, single.forward_calls + 1)

  trace:next_phase()
  local total = operand.to(0.0)
  for _, port in ipairs(pass.outputs) do
    if port.value:dtype() == "float" then
      local given = core.input("output_gradient", "float", port.value:sizes())
      trace:take { { role = "output_gradient", key = port.key, value = given } }
      total = total + (port.value * given):sum()
    end
  end
  local found = core.gradients(total, nil, wanted)
  for index = 1, #trained do
    trace:assign(sums[index], found[index] and sums[index] + found[index] or sums[index])
  end
  trace:assign(passes, passes + 1)
  trace:guard(sums[#sums]:ne(0), "argument")

  trace:next_phase()
  for index, port in ipairs(inputs) do
    if port.value:dtype() == "float" then
      local gradient = found[#trained + index] or library.F.zeros_like(port.value)
      trace:give { { role = "input_gradient", key = port.key, value = gradient } }
    end
  end
end

---@param list Field[]
---@param role string
---@return Field[]
local function gradients_of(list, role)
  local gradients = {}
  for _, field in ipairs(list) do
    local row = { dtype = "float", shape = field.shape }
    gradients[#gradients + 1] = field.dtype == "float" and fields.new(role, field.key, "", row) or nil
  end
  return gradients
end

---@param single Single
local function add_passes(single)
  local routine = single.routine
  local output_gradients = gradients_of(routine.outputs, "output_gradient")
  if #output_gradients == 0 then
    return
  end
  entries.add({
    name = "forward",
    summary = "For a loss of your own: the forward pass on #_BATCH rows, as in training. It saves what $_backward "
      .. "needs in the trainer, so call that next, once, with no change of the weights between.",
    trace = "backward",
    last_phase = 0,
    structs = { params = "writes", trainer = "writes" },
    targets = {},
    outputs = routine.outputs,
  }, routine)
  entries.add({
    name = "backward",
    summary = "Takes your loss's gradient for the output, and adds its gradient for each parameter to `gradients`. A "
      .. "gradient for the input is skipped where its pointer is NULL. It is INGOT_ERROR_ARGUMENT, and changes "
      .. "nothing, unless the trainer's last call was $_forward, or if `gradients` holds those of the script's loss.",
    is_offered = true,
    needs = { "forward", table.unpack(NEEDS) },
    first_phase = 1,
    structs = { params = "reads", trainer = "writes", gradients = "writes" },
    inputs = output_gradients,
    targets = {},
    outputs = gradients_of(routine.inputs, "input_gradient"),
    build = function(trace, rows)
      trace_passes(single, trace, rows)
    end,
  }, routine)
end

---@param single Single
---@param trace Trace
local function take_step(single, trace)
  make_sums(single)
  single:begin(0)
  single.learner:within(single.update, single, trace, sums)
  trace:keep(single.model.parameters)
  if single.pending then
    trace:assign(single.step, single.step + 1)
  end
end

---@param single Single
return function(single)
  local routine = single.routine
  entries.add {
    name = "zero_grad",
    summary = "The step in parts: zero the gradients, add to them once or more, then step.",
    structs = { gradients = "writes" },
    clears = "gradients",
    sums_loss = forward.is_summed(routine),
  }
  if routine.loss then
    entries.add({
      name = "accumulate",
      summary = "Adds the gradient of the script's loss on #_BATCH rows. A mean keeps its numerator and denominator "
        .. "apart, so several batches give the gradient of one large batch. It fails as a whole step does, and is "
        .. "INGOT_ERROR_ARGUMENT if `gradients` holds those of a loss of your own.",
      is_offered = true,
      needs = NEEDS,
      structs = { params = "writes", trainer = "writes", gradients = "writes" },
      has_loss = true,
      metrics = routine.metrics,
      reports = "loss",
      build = function(trace, rows)
        accumulate(single, trace, rows)
      end,
    }, routine)
  end
  add_passes(single)
  -- Sums of gradients do not say which rows were looked up.
  if single.model.optimizer and not single.model.optimizer.rule.is_sparse then
    entries.add {
      name = "step",
      summary = "Updates the weights from the gradients, which it leaves as they are.",
      structs = { params = "writes", trainer = "writes", gradients = "reads" },
      build = function(trace)
        take_step(single, trace)
      end,
    }
  end
  local carrier = single:carrier()
  if carrier then
    entries.add {
      name = "reset_carry",
      summary = "In training, each row goes on from the same row of the batch before. This starts them afresh.",
      structs = { trainer = "writes" },
      build = function(trace)
        single.trainer:settle()
        carrier:reset_carry(trace)
      end,
    }
  end
end
