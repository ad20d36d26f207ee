-- Standardisation: callers give and get physical units, while the net and the loss see standard ones. The fitted means
-- and deviations are variables beside the weights, which files keep in their metadata.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"

---@class Field
---@field mean? Tensor
---@field std? Tensor

local standardize = {}

---The field's mean and deviation, shaped to broadcast over its rows.
---@param field Field
---@param what string
---@return Tensor mean
---@return Tensor std
local function statistics(field, what)
  local count = field.shape[field.feature_axis + 1] or 1
  if not field.mean then
    local name, options = "standardize." .. fields.port_name(field, what), { region = "params", metadata = true }
    field.mean = core.variable(name .. ".mean", "float", { count }, options)
    field.std = core.variable(name .. ".std", "float", { count }, options)
  end
  local shape = {}
  for axis = field.feature_axis + 1, count > 1 and #field.shape or 0 do
    shape[#shape + 1] = axis == field.feature_axis + 1 and count or 1
  end
  return field.mean:reshape(shape), field.std:reshape(shape)
end

---The values of some inputs or targets, in standard units where their fields ask for that.
---@param list Field[]
---@param what string
---@param values Tensor[]
---@return Tensor[]
function standardize.values(list, what, values)
  local standard = {}
  for index, field in ipairs(list) do
    standard[index] = values[index]
    if field.standardize then
      local mean, std = statistics(field, what)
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
---@param model Model
---@param target Field
---@param key string?
---@param is_only boolean
---@return string?
local function meaning(model, target, key, is_only)
  if target.output then
    return target.output[key]
  end
  return (target.key == key or is_only and #model.targets == 1) and "value" or nil
end

---Fails if some predictions would be left in standard units without the script's saying so.
---@param model Model
function standardize.check_outputs(model)
  local keys = {}
  for _, output in ipairs(model.outputs) do
    keys[output.key or ""] = true
  end
  for _, target in ipairs(model.targets or {}) do
    local name, is_paired = fields.port_name(target, "target"), target.output ~= nil
    for key in pairs(target.output or {}) do
      check.that(keys[key], "the %s names the output '%s', which the net does not give", name, key)
    end
    for _, output in ipairs(model.outputs) do
      is_paired = is_paired or meaning(model, target, output.key, #model.outputs == 1) ~= nil
    end
    check.that(
      is_paired or not target.standardize,
      'the %s is standardised, so say which output is in its units, as in output = "KEY", or output = {} for none',
      name
    )
  end
end

---An output in the physical units of its target.
---@param model Model
---@param key string?
---@param value Tensor
---@param is_only boolean
---@return Tensor
function standardize.output(model, key, value, is_only)
  for _, target in ipairs(model.targets or {}) do
    local restore = target.standardize and RESTORE[meaning(model, target, key, is_only)]
    if restore then
      local mean, std = statistics(target, "target")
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

---Adds to an initialiser's updates the statistics that change nothing.
---@param model Model
---@param updates Update[]
function standardize.initialize(model, updates)
  for _, list in ipairs { model.inputs, model.targets } do
    for _, field in ipairs(list) do
      if field.mean and field.std then
        updates[#updates + 1] = { variable = field.mean, value = core.constant("float", field.mean:sizes(), 0) }
        updates[#updates + 1] = { variable = field.std, value = core.constant("float", field.std:sizes(), 1) }
      end
    end
  end
end

return standardize
