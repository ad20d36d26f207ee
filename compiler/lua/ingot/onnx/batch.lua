-- Whether the first axis of a file's ports is a batch: commands cut such rows into calls, and `train` shuffles them.
local check = require "ingot.check"
local core = require "ingot.core"
local layer = require "ingot.onnx.layer"
local ports = require "ingot.onnx.ports"
local registry = require "ingot.onnx.registry"
local scope = require "ingot.scope"
local values = require "ingot.onnx.values"

local INDEXING = { Gather = true, GatherElements = true, GatherND = true, ScatterElements = true, ScatterND = true }
local COMPARING = {} -- in ONNX's words and in TFLite's
for name in
  ([[Clip Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod
  EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM NOT_EQUAL]]):gmatch "%S+"
do
  COMPARING[name], COMPARING["tflite." .. name] = true, true
end
local MOST_TURNS = 8
local NO_BOUND = 1 << 16 -- exporters write any large number for the end of an axis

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
    local _ <close> = scope.set("path", "net") -- a constant that the model shares with a probe keeps the probe's path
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

---@param a any
---@param b any
---@return boolean
local function differ(a, b)
  local are_alike = values.is_known(a) and values.is_known(b) and check.same_shape(a:sizes(), b:sizes())
  for index, item in ipairs(are_alike and a.items or {}) do
    if item ~= b.items[index] and item == item then
      return true
    end
  end
  return false
end

---Whether the number of rows reaches an output otherwise than as a shape or an index, as in `x / x.size(0)`.
---@param body Body
---@param a RowProbe
---@param b RowProbe of another number of rows
---@param is_value table<Link, boolean> added to
---@return boolean
local function counts_rows(body, a, b, is_value)
  for _, link in ipairs(body.outputs) do
    is_value[link] = true
  end
  for index = #body.steps, 1, -1 do
    local step, matters = body.steps[index], false
    for _, link in ipairs(step.outputs) do
      matters = matters or link and is_value[link] and not values.is_known(a.found[link]) or false
    end
    for _, inner in pairs(matters and step.bodies or {}) do
      if counts_rows(inner, a, b, is_value) then
        return true
      end
    end
    for _, read in ipairs(matters and step.reads or {}) do
      local link = step.inputs[read.position] --[[@as Link]]
      local is_index = read.position == 2 and INDEXING[step.type]
      local is_size = registry.AT_IMPORT[registry.kind_of(read)] and not next(step.bodies)
      if not (is_index or is_size) then
        is_value[link] = true
        if differ(a.found[link], b.found[link]) then
          return true
        end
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

---@param probed RowProbe
---@param is_unique boolean whether its rows divide no other extent
---@return string? cause
local function mixing(probed, is_unique)
  local operator = probed.rows > 1 and core.onnx_sequence(probed.inputs, probed.outputs, probed.rows, is_unique)
  return operator
      and ("the first axis is not a batch, as %s makes each row depend on its place among them"):format(operator)
    or nil
end

---Whether a slice would crop more rows than the probe has, as `x[:100]` does.
---@param graph Graph
---@param probed RowProbe whose rows divide no other extent
---@return boolean
local function crops_rows(graph, probed)
  for _, step in ipairs(graph.every_step) do
    local x, lists = step.type == "Slice" and probed.found[step.inputs[1]], {}
    for position, name in ipairs(core.is_tensor(x) and { "starts", "ends", "axes" } or {}) do
      local given = probed.found[step.inputs[position + 1] or false]
      lists[name] = values.is_known(given) and (given --[[@as Known]]).items or step.attributes[name]
    end
    for index, last in ipairs(lists.starts and lists.ends or {}) do
      local extent = (x --[[@as Tensor]]):size(lists.axes and lists.axes[index] or index - 1)
      for _, bound in ipairs(extent == probed.rows and { last, -lists.starts[index] } or {}) do
        if bound > extent and bound < NO_BOUND then
          return true
        end
      end
    end
  end
  return false
end

---Adds the numbers of rows on either side of where a value that grows with them meets a constant.
---@param turns table<integer, boolean>
---@param a RowProbe
---@param b RowProbe of another number of rows
---@param link Link
---@param constant Known
local function add_turns(turns, a, b, link, constant)
  local at_a, at_b = a.found[link], b.found[link] --[[@as Known]]
  for index, item in
    ipairs((at_a --[[@as Known]]).items)
  do
    local slope = (at_b.items[index] - item) / (b.rows - a.rows)
    local rows = a.rows + ((constant.items[index] or constant.items[1] or item) - item) / slope
    if rows >= 1 and rows < NO_BOUND then
      turns[math.floor(rows)], turns[math.floor(rows) + 1] = true, true
    end
  end
end

---The numbers of rows at which the graph may act otherwise, as it does at 101 if it has `if x.size(0) > 100`.
---@param graph Graph
---@param a RowProbe
---@param b RowProbe of another number of rows
---@return integer[]
local function turning_points(graph, a, b)
  local turns, list = {}, {}
  for _, step in ipairs(graph.every_step) do
    for _, link in ipairs(COMPARING[step.type] and step.inputs or {}) do
      for _, other in ipairs(differ(a.found[link], b.found[link]) and step.inputs or {}) do
        local constant = a.found[other]
        if values.is_known(constant) and not differ(constant, b.found[other]) then
          add_turns(turns, a, b, link --[[@as Link]], constant --[[@as Known]])
        end
      end
    end
  end
  for rows in pairs(turns) do
    list[#list + 1] = rows ~= a.rows and #list < MOST_TURNS and rows or nil
  end
  return list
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
  local whole = given and probe(graph, stored, inputs, given)
  local probed = unique or whole or first
  if not probed then
    local is_mixed = axes.has_open and axes.has_fixed and core.batch == 0
    return not is_mixed and batch or nil, is_mixed and "the inputs differ in their first axes" or nil
  end
  local others = { whole or nil }
  for _, rows in ipairs(first and unique and core.batch == 0 and turning_points(graph, first, unique) or {}) do
    others[#others + 1] = probe(graph, stored, inputs, rows)
  end
  local misfit = first and misfit_output(graph, first)
    or (core.batch == 0 or not first) and misfit_output(graph, probed)
  for _, other in ipairs(others) do
    misfit = misfit or misfit_output(graph, other)
  end
  if misfit then
    return nil, misfit
  end
  cause = mixing(probed, unique and true or false)
    or unique and crops_rows(graph, unique) and "the first axis is not a batch, as Slice crops it"
    or nil
  for _, other in ipairs(first and { probed, table.unpack(others) } or {}) do
    local is_counted = not cause and counts_rows(graph, first --[[@as RowProbe]], other, {})
    cause = is_counted and "the first axis is not a batch, as the graph computes with its length" or cause
  end
  if not (cause or first) and core.batch == 0 then
    cause = ("the first axis is not a batch, as it cannot be %d"):format(batch)
  end
  return (not cause or core.batch > 0) and batch or nil, cause
end
