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

---An output in the physical units of the target that has its key or, for the only output, of the only target.
---@param model Model
---@param key string?
---@param value Tensor
---@param is_only boolean
---@return Tensor
function standardize.output(model, key, value, is_only)
  for _, target in ipairs(model.targets or {}) do
    if target.standardize and (target.key == key or is_only and #model.targets == 1) then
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
      return value * std + mean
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
