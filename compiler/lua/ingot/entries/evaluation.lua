-- The entry that gives a function's loss, in a form that adds up over batches.
local check = require "ingot.check"
local core = require "ingot.core"
local entries = require "ingot.entries"
local forward = require "ingot.forward"
local loss = require "ingot.loss"
local random = require "ingot.random"

---@param routine Routine
---@param rows integer
---@param copies integer of each row, that the loss is given
---@return Pass
---@return Objective
local function evaluate(routine, rows, copies)
  random.begin_inference(routine.name, rows)
  local pass = forward.net(routine, rows)
  return pass, forward.loss(routine, pass, copies)
end

---@class Formula
---@field is_sum boolean[] for each term, whether it is a sum over the rows
---@field fewest_rows integer that it is taken from: a sum of one element leaves no node

---A loss of the script's own, if it is a formula of sums over the rows, such as a ratio.
---@param routine Routine
---@return Formula?
local function find_formula(routine)
  local counts, formula, has_sum = {}, { is_sum = {}, fewest_rows = 1 }, false
  for index, copies in ipairs { 2, 4 } do
    local succeeded, _, objective = core.within("", "", nil, pcall, evaluate, routine, routine.batch, copies)
    counts[index] = succeeded and select(2, core.formula_terms(objective.loss)) or {}
  end
  for index, count in ipairs(#counts[1] == #counts[2] and counts[1] or {}) do
    formula.is_sum[index] = counts[2][index] == 2 * count
    formula.fewest_rows = count == 2 * routine.batch and 2 or formula.fewest_rows
    has_sum = has_sum or formula.is_sum[index]
  end
  return has_sum and formula or nil
end

---The terms as they would be for a whole batch of such rows. They follow the script's metrics, and average as those do.
---@param value Tensor
---@param is_sum boolean[]
---@param scale number
---@return Port[]
local function term_ports(value, is_sum, scale)
  local ports, terms = {}, core.formula_terms(value)
  check.that(#terms == #is_sum, "the loss must be the same formula for any number of rows")
  for index, term in ipairs(terms) do
    term = term:float():reshape {}
    ports[index] = { role = "metric", key = tostring(index), value = is_sum[index] and term * scale or term }
  end
  return ports
end

---@param routine Routine
---@return Entry
return function(routine)
  local formula ---@type Formula|false|nil
  return entries.add({
    name = routine.name .. ".evaluation",
    structs = { params = "reads", workspace = "writes" },
    needs = { "seed" },
    outputs = routine.outputs,
    has_loss = true,
    metrics = routine.metrics,
    compares_values = forward.compares_values(routine),
    variants = { base = routine.name },
    build = function(trace, rows)
      if formula == nil then
        formula = not loss.is(routine.loss) and find_formula(routine) or false
      end
      local fewest = formula and formula.fewest_rows or 1
      local pass, objective = evaluate(routine, rows, 1)
      objective.loss = rows < fewest and forward.loss(routine, pass, fewest).loss or objective.loss
      trace:take(pass.inputs)
      trace:take(objective.targets)
      trace:give(forward.scalar_ports(objective))
      if formula then
        trace:give(term_ports(objective.loss, formula.is_sum, math.max(routine.batch, fewest) / math.max(rows, fewest)))
      end
      trace:give(pass.outputs)
      random.end_inference(trace)
    end,
  }, routine)
end
