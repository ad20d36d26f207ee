-- The whole step of a model's single loss and optimizer.
local core = require "ingot.core"
local entries = require "ingot.entries"
local forward = require "ingot.forward"

---Adds to the pending sums, and at every `accumulate`th call updates from them instead.
---@param single Single
---@param trace Trace
---@param sums Sums
local function accumulate(single, trace, sums)
  local is_due = ((single.step + 1) % single.model.accumulate):eq(0)
  for index, pending in ipairs(single.pending) do
    sums[index] = pending + sums[index]
    trace:assign(pending, sums[index]:masked_fill(is_due, 0))
  end
  single:update(trace, sums, is_due)
  trace:assign(single.step, single.step + 1)
end

---@param single Single
---@param trace Trace
---@param rows integer
---@param rank? Tensor of this process, if several share the step
local function train(single, trace, rows, rank)
  single.trainer:settle()
  local objective = single:run(trace, rows, rank)
  local total, sums = objective.total, (rank or single.pending) and single:sums(objective)
  if rank and sums then
    trace:take { { role = "seed", value = rank } }
    sums[#sums + 1] = total
    sums = trace:summed_over_ranks(sums)
    total = table.remove(sums)
  end
  forward.require_finite(trace, total)
  if single.pending then
    single.learner:within(accumulate, single, trace, sums)
  elseif sums then
    single.learner:within(single.update, single, trace, sums)
  else
    single.learner:update(trace, single.learner.trained, single:gradients(objective.loss))
  end
  trace:keep(single.model.parameters)
end

---@param single Single
return function(single)
  local routine, structs = single.routine, { params = "writes", trainer = "writes" }
  local function add(name, build)
    return entries.add({
      name = name,
      structs = structs,
      needs = { "trainer_init", "reset_carry" },
      has_loss = true,
      metrics = routine.metrics,
      reports = "loss",
      sums_loss = forward.is_summed(routine),
      counter = "step",
      accumulate = single.model.accumulate,
      variants = { base = routine.name },
      build = build,
    }, routine)
  end
  local entry = add("train_step", function(trace, rows)
    train(single, trace, rows)
  end)
  entry.is_offered = true
  entry.summary = "One whole step on exactly #_BATCH rows. `loss`, which may be NULL, gets the loss before the update. "
    .. "After INGOT_ERROR_INDEX, for an index or label out of range, or INGOT_ERROR_NOT_FINITE, nothing is updated."
  entry.variants.evaluation = entries.named[routine.name].variants.evaluation
  entry.variants.reset = single:carrier() and "reset_carry"
  entry.variants.shared = add("train_step.shared", function(trace, rows)
    train(single, trace, rows, core.input("seed", "int", {}))
  end).name
  if single.model.accumulate > 1 then
    entry.variants.flush = "train_step.flush"
    entries.add {
      name = entry.variants.flush,
      structs = structs,
      build = function(trace)
        single.trainer:settle()
        single:begin(0)
        single.learner:within(single.update, single, trace, single.pending)
        trace:keep(single.model.parameters)
      end,
    }
  end
end
