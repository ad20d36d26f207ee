-- The first run of a model's functions and steps, which gives parameters their shapes and functions their outputs.
local Trace = require "ingot.trace"
local core = require "ingot.core"
local fields = require "ingot.fields"
local forward = require "ingot.forward"
local functions = require "ingot.entries.functions"
local models = require "ingot.model"
local module = require "ingot.module"
local random = require "ingot.random"
local scope = require "ingot.scope"
local standardize = require "ingot.standardize"

---@class Opening
---@field calls LayerCall[]
---@field traces table<Routine, Trace> of each function, at the model's batch

local opening = {}

---@param model Model
---@param routine Routine
---@param is_step boolean
---@return Trace trace
---@return LayerCall[] calls
local function run_first(model, routine, is_step)
  local trace, calls = Trace.new(), {}
  local run_step = is_step and require("ingot.entries.steps").run
  random.begin_inference(routine.name, routine.batch)
  scope.calls = calls
  if run_step then
    run_step(model, routine, trace)
  else
    local pass = functions.run(routine, trace, routine.batch)
    trace:finish()
    standardize.check_outputs(routine)
    if routine.loss then
      forward.loss(routine, pass)
    end
  end
  if scope.asked_mode and (run_step or routine == model.predictor) then
    -- Some layers may run only in training. What fails only there is no reason to refuse inference.
    scope.reset { tracing = true, rows = routine.batch, training = true }
    if run_step then
      pcall(run_step, model, routine, Trace.new())
    else
      pcall(forward.net, routine, routine.batch)
    end
  end
  fields.check_keys_against_name(routine, model.name)
  return trace, calls
end

---Makes a variable of every parameter that has a shape, and drops the others.
---@param model Model
local function settle_parameters(model)
  local shaped, optional = {}, {}
  for _, parameter in ipairs(model.parameters) do
    if parameter.adapter and not parameter:adapted() then
      optional[parameter.adapter.down], optional[parameter.adapter.up] = true, true
    end
    if parameter.extents then
      shaped[#shaped + 1] = parameter
      parameter:stored()
    elseif not optional[parameter] then
      local about = module.about(model.owners[parameter])
      core.within(about.path or "net", about.kind, about.place, core.warn, "never called, so it has no parameters")
      parameter.names = {}
    end
  end
  model.parameters = shaped
end

---@param model Model
---@param calls LayerCall[]
local function count_parameters(model, calls)
  local counts = {}
  for _, parameter in ipairs(model.parameters) do
    local owner = model.owners[parameter]
    counts[owner] = (counts[owner] or 0) + ((parameter.is_buffer or not parameter.extents) and 0 or parameter:numel())
  end
  for _, call in ipairs(calls) do
    call.parameters, counts[call.layer] = counts[call.layer] or 0, nil
  end
end

---@param model Model
---@param as_model fun(body: function, ...: any): ... calls a function at the model's line
---@return Opening
function opening.run(model, as_model)
  local routines, is_step = models.routines(model), {}
  local opened, is_listed = { calls = {}, traces = {} }, {}
  for _, routine in ipairs(model.steps) do
    is_step[routine] = true
  end
  as_model(standardize.share, model, routines)
  for _, routine in ipairs(core.freezes_all and model.functions or routines) do
    routine.batch = model.batch
    local trace, calls = as_model(run_first, model, routine, is_step[routine] or false)
    routine.streamer = routine.stream and as_model(require("ingot.stream.trace").new, routine)
    opened.traces[routine] = trace
    for _, call in ipairs(calls) do
      opened.calls[#opened.calls + 1] = (routine == model.predictor or not is_listed[call.layer]) and call or nil
      is_listed[call.layer] = true
    end
  end
  if not core.freezes_all then
    settle_parameters(model)
  end
  count_parameters(model, opened.calls)
  local variables = {}
  for _, parameter in ipairs(model.parameters) do
    variables[#variables + 1] = not parameter:is_compiled_in() and parameter or nil
    if parameter:is_compiled_in() and not core.freezes_all then
      table.move(parameter.names, 1, #parameter.names, #model.load.ignore + 1, model.load.ignore)
    end
  end
  model.parameters = variables
  return opened
end

return opening
