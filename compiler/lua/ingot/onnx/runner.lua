-- One call of a graph: it runs steps, and holds the value of each link.
local Counts = require "ingot.onnx.counts"
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
local integers = require "ingot.onnx.integers"
local registry = require "ingot.onnx.registry"
local scope = require "ingot.scope"
local values = require "ingot.onnx.values"

local MAX_LOOPED_STEPS = 100000

---@class Runner
---@field found table<Link, Value>
---@field counts Counts
---@field is_probe boolean whether only the flow of rows matters
---@field looped_steps integer that loops have run so far
local Runner = {}
Runner.__index = Runner

---@param is_probe boolean
---@return Runner
function Runner.new(is_probe)
  return setmetatable({ found = {}, counts = Counts.new(), is_probe = is_probe, looped_steps = 0 }, Runner)
end

---@param kind string
---@param link Link
---@param value Value
---@return any
local function as_argument(kind, link, value)
  local fits = kind == "any" or check.is_plain(value) == (kind == "sequence")
  check.that(fits, "the input '%s' is of the wrong kind", link.name)
  value = (kind == "choice" or registry.AT_IMPORT[kind]) and values.worked_out(value) or value
  if registry.AS_GIVEN[kind] then
    return value
  elseif not registry.AT_IMPORT[kind] then
    return values.tensor(value)
  end
  local hint = link.type and not link.is_late and (": give -D %s=VALUE"):format(link.name) or ""
  check.that(values.is_known(value), "the input '%s' is not supported unless it is known at import%s", link.name, hint)
  check.that(kind ~= "integers" or value:dtype() == "int", "the input '%s' must be integers", link.name)
  return kind == "known" and value or (value --[[@as Known]]).items
end

---@param step OnnxStep
function Runner:step(step)
  local operator, arguments = registry.operators[step.type], {}
  for position = 1, math.max(#step.inputs, operator.required) do
    local link, kind = step.inputs[position], registry.kind(operator, position)
    check.that(link or registry.is_optional(operator, position), "input %d is missing", position - 1)
    if link then
      registry.supports(kind, "input %d, '%s',", position - 1, link.name)
      arguments[position] = as_argument(kind --[[@as string]], link, self.found[link])
    end
  end
  for _, read in ipairs(step.reads) do
    local x = arguments[read.position]
    arguments[read.position] = read.is_detached and core.is_tensor(x) and x:detach() or guard.gradient(x)
  end
  step.attributes.runner, step.attributes.step = self, step
  local results = { operator.run(step.attributes, table.unpack(arguments, 1, #step.inputs)) }
  integers.note_width(step)
  integers.keep_narrow(step, arguments, results)
  results[1] = integers.checked(step, operator.run, arguments, results[1])
  self.counts:follow(step, results)
  for position, link in ipairs(step.outputs) do
    if link and link.needed then
      local result = results[position]
      registry.supports(result, "output %d, '%s',", position - 1, link.name)
      local rank = check.is_plain(result) and 0 or result:dim()
      registry.supports(rank <= core.max_rank, "a tensor of rank %d", rank)
      self.found[link] = result
    end
  end
end

---@param body Body
---@param inputs Value[]
---@param steps? OnnxStep[] if only some outputs are wanted
---@return Value[] outputs
function Runner:run(body, inputs, steps)
  check.that(#body.inputs == #inputs, "an inner graph takes %d inputs, not %d", #body.inputs, #inputs)
  for position, link in ipairs(body.inputs) do
    self.found[link] = inputs[position]
  end
  for _, step in ipairs(steps or body.steps) do
    -- A path ends up in comments of the generated C.
    local name = step.name:gsub("^/", ""):gsub("[^%w_.:/-]", "_")
    core.within(scope.path .. "." .. name, step.type, nil, self.step, self, step)
  end
  local outputs = {}
  for position, link in ipairs(body.outputs) do
    outputs[position] = self.found[link] or false
  end
  return outputs
end

---Counts steps that a loop is about to run at import.
---@param count integer
function Runner:spend(count)
  self.looped_steps = self.looped_steps + count
  registry.supports(self.looped_steps <= MAX_LOOPED_STEPS, "writing loops out to more than %d nodes", MAX_LOOPED_STEPS)
end

return Runner
