-- Whether the first axis of a file's ports is a batch: commands cut such rows into calls, and `train` shuffles them.
local core = require "ingot.core"
local layer = require "ingot.onnx.layer"
local ports = require "ingot.onnx.ports"
local values = require "ingot.onnx.values"

---@class RowProbe: OnnxCall
---@field inputs Tensor[]
---@field rows integer

---@param graph Graph
---@param stored Stored
---@param inputs FileInput[]
---@param rows integer
---@return RowProbe? probe nil if the graph cannot take that many
local function probe(graph, stored, inputs, rows)
  local arguments, tensors = {}, {}
  local succeeded, call = core.within("", "", nil, pcall, function()
    for position, input in ipairs(inputs) do
      local dtype = ports.narrow(input.link) or ports.declared(input.link) == "float" and "float" or "int"
      arguments[position] = input.constant or core.input(input.key, dtype, { rows, table.unpack(input.shape, 2) })
      tensors[#tensors + 1] = not input.constant and arguments[position] or nil
    end
    return layer.call(graph, stored, arguments, true)
  end)
  if succeeded then
    call.inputs, call.rows = tensors, rows
    return call
  end
end

---Whether the graph computes with the number of rows, as `x / x.size(0)` does.
---@param graph Graph
---@param probed RowProbe of a count that divides no other extent
---@return boolean
local function counts_rows(graph, probed)
  for _, step in ipairs(graph.every_step) do
    local is_cast = step.type:find "^Cast" and not step.is_early and step.inputs[1].maker
    local from, to =
      probed.found[step.inputs[1]], --[[@as Known]]
      probed.found[step.outputs[1]]
    local is_number = is_cast
      and values.is_known(from)
      and from:dtype() == "int"
      and to
      and values.held_as(to) == "float"
    for _, item in ipairs(is_number and from.items or {}) do
      if item ~= 0 and item % probed.rows == 0 then
        return true
      end
    end
  end
  return false
end

---@param graph Graph
---@param probed RowProbe
---@return string? cause
local function misfit_output(graph, probed)
  for position, y in ipairs(probed.outputs) do
    if probed.padded[position] or y:dim() == 0 or y:size(0) ~= probed.rows then
      return ("the output '%s' has no row for each of the input's"):format(graph.output_names[position])
    end
  end
end

---@param graph Graph
---@param probed RowProbe
---@param is_unique boolean whether its rows divide no other extent
---@return string? cause
local function mixing(graph, probed, is_unique)
  local operator = probed.rows > 1 and core.onnx_sequence(probed.inputs, probed.outputs, probed.rows, is_unique)
  if operator then
    return ("the first axis is not a batch, as %s makes each row depend on its place among them"):format(operator)
  elseif is_unique and counts_rows(graph, probed) then
    return "the first axis is not a batch, as the graph computes with its length"
  end
end

---@class FirstAxes
---@field fixed? integer the extent that the file or a setting gives
---@field given? integer that of the arrays
---@field has_open? boolean whether the file leaves any open
---@field has_fixed? boolean

---@param inputs FileInput[]
---@return FirstAxes
---@return string? cause why they cannot be a batch
local function first_axes(inputs)
  local axes = {}
  for _, input in ipairs(inputs) do
    local first, name = input.shape[1], input.link.name
    if input.state then
      return axes, "the model has a state"
    elseif input.constant and (input.is_kept or input.is_open and first) or not (first or input.constant) then
      return axes, ("the input '%s' has no rows"):format(name)
    elseif not input.constant then
      local fixed = (input.is_told or not input.is_open) and first or axes.fixed
      local given = input.array_rows or axes.given
      if (axes.fixed or fixed) ~= fixed or (axes.given or given) ~= given or input.is_stacked and first ~= 1 then
        return axes, ("the first axis of '%s' is not that of the other ports"):format(name)
      end
      axes.fixed, axes.given = fixed, given
      axes.has_open, axes.has_fixed = axes.has_open or input.is_open, axes.has_fixed or not input.is_open
    end
  end
  return axes
end

---@param graph Graph
---@param stored Stored
---@param inputs FileInput[]
---@return integer? batch none if the file is taken whole
---@return string? cause why the rows are not independent, though --batch may say that they go together
return function(graph, stored, inputs)
  local axes, cause = first_axes(inputs)
  if cause then
    return nil, cause
  end
  local batch = core.batch > 0 and core.batch or axes.fixed or 1
  local given = not axes.fixed and core.batch == 0 and axes.given ~= batch and axes.given ~= 0 and axes.given
  local first = probe(graph, stored, inputs, batch)
  local unique = not axes.has_fixed and probe(graph, stored, inputs, core.unused_extent(1))
  local probed = unique or given and probe(graph, stored, inputs, given) or first
  if not probed then
    local is_mixed = axes.has_open and axes.has_fixed and core.batch == 0
    return not is_mixed and batch or nil, is_mixed and "the inputs differ in their first axes" or nil
  end
  local misfit = first and misfit_output(graph, first)
    or (core.batch == 0 or not first) and misfit_output(graph, probed)
  if misfit then
    return nil, misfit
  end
  cause = mixing(graph, probed, unique and true or false)
  if not (cause or first) and core.batch == 0 then
    cause = ("the first axis is not a batch, as it cannot be %d"):format(batch)
  end
  return (not cause or core.batch > 0) and batch or nil, cause
end
