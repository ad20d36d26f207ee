-- Standardisation: callers give and get physical units, while the net and the loss see standard ones. The fitted means
-- and deviations are variables beside the weights, which files keep in their metadata.
local check = require "ingot.check"
local core = require "ingot.core"

---@class Field
---@field statistics? string how the names of its mean and deviation start
---@field owner? Field the one that has those, if this one shares them
---@field mean? Tensor
---@field std? Tensor

local standardize = {}

---Names the statistics. Outside the short form, fields of one declaration share them.
---@param model Model
---@param routines Routine[] with the functions last
function standardize.share(model, routines)
  local owners, is_given, trained_count = {}, {}, #model.steps + (model.predictor and 1 or 0)
  local trains = #model.steps > 0 or model.predictor and model.predictor.loss
  for index, routine in ipairs(routines) do
    for _, list in ipairs { routine.inputs, routine.targets or {} } do
      for _, field in ipairs(list) do
        local declaration = field.declaration --[[@as Field]]
        if field.standardize then
          field.owner = routine ~= model.predictor and owners[declaration] or nil
          field.statistics = "standardize." .. (field.owner or field).name
          owners[declaration] = owners[declaration] or field
          is_given[declaration] = is_given[declaration] or index > trained_count or routine == model.predictor
          check.that(
            field.owner or index <= trained_count or not trains,
            "the %s is standardised, but no step has its declaration, so nothing would fit it: "
              .. "declare it once, in a local",
            field.name
          )
        end
      end
    end
  end
  for _, step in ipairs(#model.functions > 0 and model.steps or {}) do
    for _, field in ipairs(step.inputs) do
      check.that(
        not field.standardize or is_given[field.declaration] or field.output,
        "the %s is standardised, so give its declaration as the target of the function that estimates it, or add "
          .. "output = {} if none does",
        field.name
      )
    end
  end
end

---@param name string
---@param count integer
---@return Tensor
local function compiled_in(name, count)
  return core.data("float", { count }, assert(core.frozen_contents)(name))
end

---@param name string
---@param count integer
---@return Tensor
local function statistic(name, count)
  if core.freezes_all then
    return compiled_in(name, count)
  end
  return core.variable(name, "float", { count }, { region = "params", metadata = true })
end

---The field's mean and deviation, shaped to broadcast over its rows.
---@param field Field
---@return Tensor mean
---@return Tensor std
local function statistics(field)
  field = field.owner or field
  local count = field.shape[field.feature_axis + 1] or 1
  if not field.mean then
    field.mean, field.std = statistic(field.statistics .. ".mean", count), statistic(field.statistics .. ".std", count)
  end
  local shape = {}
  for axis = field.feature_axis + 1, count > 1 and #field.shape or 0 do
    shape[#shape + 1] = axis == field.feature_axis + 1 and count or 1
  end
  return field.mean:reshape(shape), field.std:reshape(shape)
end

---The values of some inputs or targets, in standard units where their fields ask for that.
---@param list Field[]
---@param values Tensor[]
---@return Tensor[]
function standardize.values(list, values)
  local standard = {}
  for index, field in ipairs(list) do
    standard[index] = values[index]
    if field.standardize then
      local mean, std = statistics(field)
      standard[index] = (values[index] - mean) / std
    end
  end
  return standard
end

---From standard units to physical ones, by what an output says of its target.
---@type table<string, fun(x: Tensor, mean: Tensor, std: Tensor): Tensor>
local RESTORE = {
  value = function(x, mean, std)
    return x * std + mean
  end,
  deviation = function(x, _, std)
    return x * std
  end,
  variance = function(x, _, std)
    return x * std:square()
  end,
  log_deviation = function(x, _, std)
    return x + std:log()
  end,
  log_variance = function(x, _, std)
    return x + 2 * std:log()
  end,
}

---What an output says of a target. Unless the script tells, its value is the output that has its key or, for the only
---target, the only output.
---@param routine Routine
---@param target Field
---@param key string?
---@param is_only boolean
---@return string?
local function meaning(routine, target, key, is_only)
  if target.output then
    return target.output[key]
  end
  return (target.key == key or is_only and #routine.targets == 1) and "value" or nil
end

---Fails if some predictions would be left in standard units without the script's saying so.
---@param routine Routine
function standardize.check_outputs(routine)
  local keys = {}
  for _, output in ipairs(routine.outputs) do
    keys[output.key or ""] = true
  end
  for _, target in ipairs(routine.targets or {}) do
    local name, is_paired = target.name, target.output ~= nil
    for key in pairs(target.output or {}) do
      check.that(keys[key], "the %s names the output '%s', which the net does not give", name, key)
    end
    for _, output in ipairs(routine.outputs) do
      is_paired = is_paired or meaning(routine, target, output.key, #routine.outputs == 1) ~= nil
    end
    check.that(
      is_paired or not target.standardize,
      'the %s is standardised, so say which output is in its units, as in output = "KEY", or output = {} for none',
      name
    )
  end
end

---An output in the physical units of its target.
---@param routine Routine
---@param key string?
---@param value Tensor
---@param is_only boolean
---@return Tensor
function standardize.output(routine, key, value, is_only)
  for _, target in ipairs(routine.targets or {}) do
    local restore = target.standardize and RESTORE[meaning(routine, target, key, is_only)]
    if restore then
      local mean, std = statistics(target)
      local axis = target.feature_axis - #target.shape
      if mean:numel() > 1 and (value:dim() <= -axis or value:size(axis) ~= mean:numel()) then
        local shape = check.shape_text(target.shape)
        check.fail(
          "the output is %s, so it cannot take the units of a target of %s",
          check.shape_text(value:sizes()),
          shape
        )
      end
      return restore(value, mean, std)
    end
  end
  return value
end

---Assigns the statistics that change nothing, or those that go with weights which are compiled in.
---@param routine Routine
---@param trace Trace
function standardize.initialize(routine, trace)
  for _, list in ipairs { routine.inputs, routine.targets } do
    for _, field in ipairs(list) do
      if field.mean and field.std and not core.freezes_all then
        for statistic_name, neutral in pairs { mean = 0, std = 1 } do
          local variable, name = field[statistic_name], field.statistics .. "." .. statistic_name
          trace:assign(variable, core.frozen_contents and compiled_in(name, variable:numel()) or neutral)
        end
      end
    end
  end
end

return standardize
