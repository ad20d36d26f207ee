-- Branches and loops. What is known at import is followed then. Otherwise both branches are computed, and a loop is a
-- scan of the most steps that it can take.
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local scope = require "ingot.scope"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, registry.define, registry.supports
local GRAPH, INTEGERS = registry.GRAPH, registry.INTEGERS

local MAX_TRIPS, MAX_UNCERTAIN_TRIPS = 1 << 20, 2048

---@param condition Value
---@return boolean|Tensor
local function truth(condition)
  check.that(not check.is_plain(condition) and condition:numel() == 1, "a condition must have one element")
  condition = values.worked_out(condition)
  if values.is_known(condition) then
    return values.number(condition) ~= 0
  end
  return (condition --[[@as Tensor]]):reshape({}):bool()
end

---@param a any
---@param b any
---@return boolean
local function are_alike(a, b)
  return not (check.is_plain(a) or check.is_plain(b))
    and values.held_as(a) == values.held_as(b)
    and check.same_shape(a:sizes(), b:sizes())
end

---@param condition Tensor
---@param first Value[]
---@param second Value[]
---@return Value[]
local function either(condition, first, second)
  local chosen = {}
  for position, a in ipairs(first) do
    local b = second[position] or {}
    supports(are_alike(a, b), "a result whose shape depends on a condition that is not known at import")
    local y, storage = values.map(a:dtype(), F.where, nil, condition, a, b), values.storage(a)
    chosen[position] = storage and values.wrap(y, storage) or y
  end
  return chosen
end

define("If", "choice", { then_branch = GRAPH, else_branch = GRAPH }, function(node, condition)
  check.that(node.then_branch and node.else_branch, "needs two branches")
  local runner, holds = node.runner, truth(condition)
  if type(holds) == "boolean" then
    return table.unpack(runner:run(holds and node.then_branch or node.else_branch, {}))
  end
  local first = guard.within(holds, runner.run, runner, node.then_branch, {})
  return table.unpack(either(holds, first, guard.within(holds:logical_not(), runner.run, runner, node.else_branch, {})))
end)

---@param list any[]
---@param first integer
---@param last? integer
---@return any[]
local function part(list, first, last)
  return { table.unpack(list, first, last or #list) }
end

---@param list Value[]
---@return Tensor[]
local function tensors(list)
  local result = {}
  for position, x in ipairs(list) do
    result[position] = values.tensor(x)
  end
  return result
end

---One step of a loop: from the state and this step's items, the next state and what is stacked.
---@alias Iteration fun(state: Value[], items: Value[]): Value[], Value[]

---Whether a loop can be a scan, whose state keeps its shapes and whose body needs nothing of it at import.
---@param node Attributes
---@param iterate Iteration
---@param state Value[]
---@param sequences Value[]
---@return boolean
local function can_scan(node, iterate, state, sequences)
  local succeeded, next_state = false, {}
  if not (node.step.is_early or scope.loop) and sequences[1]:size(0) > 1 then
    succeeded, next_state = core.within(scope.path, node.step.type, nil, pcall, function()
      local items = tensors(sequences)
      for position, sequence in ipairs(items) do
        items[position] = sequence:select(0, 0)
      end
      return (iterate(tensors(state), items))
    end)
  end
  for position, x in ipairs(succeeded and state or {}) do
    succeeded = succeeded and are_alike(x, next_state[position])
  end
  return succeeded
end

---@param node Attributes
---@param iterate Iteration
---@param state Value[]
---@param sequences Value[]
---@param item? fun(index: integer): Value[] the items of a step, if these are better known than in the sequences
---@return Value[] state
---@return Value[] stacks
local function loop(node, iterate, state, sequences, item)
  node.runner:spend(2 * #node.body.steps)
  if can_scan(node, iterate, state, sequences) then
    return F.scan(function(carried, items)
      local next_state, stacked = iterate(carried, items)
      return tensors(next_state), tensors(stacked)
    end, tensors(state), tensors(sequences))
  end
  local count, stacks = sequences[1]:size(0), {}
  node.runner:spend(count * (#node.body.steps + 1))
  for index = 0, count - 1 do
    local items = item and item(index) or {}
    for position, sequence in ipairs(item and {} or sequences) do
      items[position] = values.slice(sequence, 0, index, 1, 1):reshape(part(sequence:sizes(), 2))
    end
    local stacked
    state, stacked = iterate(state, items)
    for position, x in ipairs(stacked) do
      check.that(not check.is_plain(x), "cannot stack sequences")
      stacks[position] = stacks[position] or {}
      stacks[position][index + 1] = x:reshape { 1, table.unpack(x:sizes()) }
    end
  end
  for position, pieces in ipairs(stacks) do
    stacks[position] = values.concat(pieces, 0)
  end
  return state, stacks
end

local SCAN = { body = GRAPH, num_scan_inputs = 0, scan_input_axes = INTEGERS, scan_output_axes = INTEGERS }
SCAN.scan_input_directions, SCAN.scan_output_directions = INTEGERS, INTEGERS

define("Scan", "value? value?*", SCAN, function(node, ...)
  supports(node.opset >= 9, "the form before opset 9")
  local given = { ... }
  local carried = #given - check.integer(node.num_scan_inputs, "num_scan_inputs", 1, #given)
  check.that(node.body and given[1] and #node.body.outputs >= carried, "needs a body that gives each state")
  local sequences = tensors(part(given, carried + 1))
  for position, x in ipairs(sequences) do
    x = x:movedim(values.axis((node.scan_input_axes or {})[position] or 0, x:dim()), 0)
    check.that(position == 1 or x:size(0) == sequences[1]:size(0), "the sequences differ in length")
    sequences[position] = ((node.scan_input_directions or {})[position] or 0) ~= 0 and x:flip(0) or x
  end
  local results, stacks = loop(node, function(state, items)
    local outputs = node.runner:run(node.body, table.move(items, 1, #items, #state + 1, part(state, 1)))
    return part(outputs, 1, carried), part(outputs, carried + 1)
  end, part(given, 1, carried), sequences)
  for position, y in ipairs(tensors(stacks)) do
    y = ((node.scan_output_directions or {})[position] or 0) ~= 0 and y:flip(0) or y
    table.insert(results, y:movedim(0, (node.scan_output_axes or {})[position] or 0))
  end
  return table.unpack(results)
end)

---The steps of a Loop's body that its condition comes of, in this step or through the state in later ones.
---@param body Body
---@return OnnxStep[]
---@return boolean changes whether the condition may differ from step to step
local function steps_of_condition(body)
  local is_read, is_used, open, carried, changes = {}, {}, { body.outputs[1] }, {}, false
  for position, link in ipairs(body.inputs) do
    carried[link] = position
  end
  for _, step in ipairs(body.steps) do
    is_used[step] = false
  end
  for _, link in ipairs(open) do
    local step = not is_read[link] and is_used[link.maker or false] ~= nil and link.maker
    if step and next(step.bodies) then
      return body.steps, true
    elseif not is_read[link] and carried[link] then
      changes, open[#open + 1] = changes or carried[link] ~= 2, body.outputs[carried[link] - 1]
    end
    for _, input in ipairs(step and step.inputs or {}) do
      open[#open + 1] = input or nil
    end
    is_read[link] = true
    if step then
      is_used[step] = true
    end
  end
  local steps = {}
  for _, step in ipairs(body.steps) do
    steps[#steps + 1] = is_used[step] and step or nil
  end
  return steps, changes
end

---@param index integer
---@return Known
local function scalar(index)
  return values.known("int", {}, { index })
end

local TRUE = values.known("bool", {}, { 1 })

---How many steps a Loop takes, as far as its condition can be followed at import. Where that is not known, the loop
---is supposed to go on, since a counter may still stop it.
---@param node Attributes
---@param most integer
---@param state Value[] with the condition first
---@return integer count
---@return boolean is_certain
local function count_trips(node, most, state)
  local steps, changes = steps_of_condition(node.body)
  local is_certain = true
  for index = 0, most - 1 do
    local holds = truth(state[1])
    is_certain, state[1] = is_certain and type(holds) == "boolean", TRUE
    if not holds then
      return index, is_certain
    elseif index == 2 and not changes or not is_certain and (most <= MAX_TRIPS or index > MAX_UNCERTAIN_TRIPS) then
      break
    end
    node.runner:spend(#steps + 1)
    local outputs = node.runner:run(node.body, { scalar(index), table.unpack(state) }, steps)
    for position = 1, #state do
      state[position] = outputs[position] or state[position]
    end
  end
  return most, is_certain
end

define("Loop", "integers? choice? any?*", { body = GRAPH }, function(node, most, condition, ...)
  local runner, body, state = node.runner, node.body, { condition or TRUE, ... }
  check.that(body and #body.outputs >= #state and #body.inputs == #state + 1, "needs a body that gives each state")
  local count, is_certain = count_trips(node, math.max(most and most[1] or math.maxinteger, 0), part(state, 1))
  supports(count <= MAX_TRIPS, "a loop that may take more than %d steps", MAX_TRIPS)
  if count == 0 then
    supports(not registry.is_needed(node, #state), "the empty stack of a loop that takes no step")
    return table.unpack(state, 2)
  end
  -- The state starts with the steps taken so far, and ends with the condition if that is not certain.
  local carried = #state
  state[1], state[carried + 1] = scalar(0), not is_certain and values.tensor(state[1]):reshape({}):bool() or nil
  local function iterate(before, items)
    local inputs = { items[1], TRUE, table.unpack(before, 2, carried) }
    local outputs = is_certain and runner:run(body, inputs)
      or guard.within(before[carried + 1], runner.run, runner, body, inputs)
    local after = { before[1], table.unpack(outputs, 2, carried) }
    if not is_certain then
      after[1], after[carried + 1] = values.tensor(before[1]) + 1, values.tensor(outputs[1]):reshape({}):bool()
      after = either(before[carried + 1], after, before)
    end
    return after, part(outputs, carried + 1)
  end
  local last, stacks = loop(node, iterate, state, { F.arange(count) }, function(index)
    return { scalar(index) }
  end)
  local results = part(last, 2, carried)
  for _, y in ipairs(stacks) do
    table.insert(results, is_certain and y or runner.counts:pad(values.tensor(y), 0, last[1]))
  end
  return table.unpack(results)
end)

define("SequenceMap", "sequence any?*", { body = GRAPH }, function(node, first, ...)
  check.that(node.body, "needs a body")
  node.runner:spend(#first * (#node.body.steps + 1))
  local results = {}
  for position = 1, #node.body.outputs do
    results[position] = {}
  end
  for index = 1, #first do
    local inputs = {}
    for position, given in ipairs { first, ... } do
      check.that(not check.is_plain(given) or #given == #first, "the sequences differ in length")
      inputs[position] = check.is_plain(given) and given[index] or given
    end
    for position, y in ipairs(node.runner:run(node.body, inputs)) do
      check.that(not check.is_plain(y), "a sequence cannot hold sequences")
      results[position][index] = y
    end
  end
  return table.unpack(results)
end)
