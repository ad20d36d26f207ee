-- Makes a decoded file one plain list of steps: functions are inlined, names become links, and what no output needs
-- is dropped. Everything in it that the importer lacks is then reported at once.
local check = require "ingot.check"
local core = require "ingot.core"
local in_order = require "ingot.onnx.order"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

---One value of the graph.
---@class Link
---@field name string
---@field tensor? table the TensorProto of an initializer or a Constant
---@field is_initializer? boolean
---@field aliases? table<string, boolean> the names that Identity nodes give it
---@field type? table the TypeProto of an input
---@field declared? table the same of an output
---@field needed? boolean
---@field is_late? boolean whether it is too large, or comes of too much, to be worked out at import
---@field may_learn? boolean whether it comes of stored floats that have the form of weights
---@field is_narrow? boolean whether it is computed as int32, if it is an integer
---@field uses table<string, boolean> the kinds of input that read it, and "import" if it must be known then
---@field reads Read[]
---@field maker? OnnxStep
---@field role? "parameter"|"buffer"|"constant" of stored floats, as is all that follows
---@field doubt? Doubt
---@field whole? Link the tensor of the file that it is a part of
---@field group? string what tells it from the other parts
---@field identity? string the parameters of the exported model that it holds
---@field leader? Link the tensor that it is tied to
---@field is_transposed? boolean from its leader
---@field repeats? integer[] the axes along which it is one parameter over and over
---@field is_restored? boolean whether the exporter left it out

---@class OnnxStep
---@field name string
---@field type string
---@field opset integer
---@field inputs (Link|false)[]
---@field outputs (Link|false)[]
---@field given table<string, table> AttributeProtos
---@field bodies table<string, Body> its graph attributes
---@field attributes Attributes
---@field node table the NodeProto
---@field reads Read[]
---@field is_early? boolean whether its inputs must be known at import

---@class Body
---@field inputs Link[]
---@field steps OnnxStep[]
---@field outputs Link[]

---@alias ModelFormat "onnx"|"tflite"

---@class Graph: Body
---@field format ModelFormat
---@field output_names string[]
---@field tensors Link[] the initializers and constants that are needed
---@field every_step OnnxStep[] with those of inner graphs
---@field model table the ModelProto
---@field lost string[] the parameters of the exported model that the file lacks
---@field obstacle? string why it cannot train, whatever the answers

---@class Expansion
---@field links table<string, any> a Link, or false for an input that a call omits
---@field opset integer?
---@field prefix string
---@field arguments table<string, table> the attributes of the function that is being inlined
---@field depth integer
---@field shared { functions: table<string, table>, tensors: Link[], count: integer }

local NEWEST_OPSET, MAX_DEPTH, MAX_STEPS = 29, 50, 500000
local FLOAT = 1
local STANDARD = { [""] = true, ["ai.onnx"] = true }
local TYPE_FIELDS = { "f", "i", "s", "t", "g", "floats", "ints", "strings" }

for _, name in ipairs(core.library "ingot.onnx.operators.") do
  require(name)
end

---@param imports table[]
---@return integer?
local function standard_opset(imports)
  for _, import in ipairs(imports) do
    if STANDARD[import.domain or ""] then
      local version = import.version or 0
      registry.supports(version >= 1 and version <= NEWEST_OPSET, "opset %d (the newest is %d)", version, NEWEST_OPSET)
      return version
    end
  end
end

---@param message table a NodeProto or a FunctionProto
---@param name string?
---@return string
local function full_name(message, name)
  local domain, overload = message.domain or "", message.overload or ""
  return (STANDARD[domain] and "" or domain .. ".") .. (name or "") .. (overload == "" and "" or ":" .. overload)
end

---@param within Expansion
---@param name string?
---@param link? Link
---@return Link
local function define(within, name, link)
  check.that(name and name ~= "", "malformed: a value has no name")
  check.that(not rawget(within.links, name), "malformed: '%s' is defined twice", name)
  ---@cast name -?
  within.links[name] = link or { name = within.prefix .. name, uses = {}, reads = {} }
  return within.links[name]
end

---@param within Expansion
---@param name string?
---@return Link
local function find(within, name)
  return within.links[name or ""] or error(("malformed: '%s' is used before it is defined"):format(name or ""), 0)
end

---@param within Expansion
---@param name string?
---@param tensor table
---@return Link
local function define_tensor(within, name, tensor)
  local link = define(within, name)
  link.tensor = tensor
  table.insert(within.shared.tensors, link)
  return link
end

---@param within Expansion
---@param changes table
---@return Expansion
local function nested(within, changes)
  check.that(within.depth < MAX_DEPTH, "malformed: functions or graphs are nested more than %d deep", MAX_DEPTH)
  changes.depth = within.depth + 1
  return setmetatable(changes, { __index = within })
end

local expand_nodes

---@param within Expansion
---@param proto table a GraphProto
---@return Body
local function expand_graph(within, proto)
  registry.supports(#proto.sparse_initializer == 0, "a sparse initializer")
  for _, tensor in ipairs(proto.initializer) do
    local link = define_tensor(within, tensor.name, tensor)
    link.is_initializer, link.may_learn = true, #tensor.dims > 0 and values.type_of(tensor.data_type) == "float"
  end
  local body = { steps = {}, inputs = {}, outputs = {} }
  for _, input in ipairs(proto.input) do
    local listed = rawget(within.links, input.name or "")
    if not (listed and listed.is_initializer) then
      table.insert(body.inputs, define(within, input.name))
      body.inputs[#body.inputs].type = input.type or {}
    end
  end
  expand_nodes(within, proto.node, body.steps)
  for position, output in ipairs(proto.output) do
    body.outputs[position] = find(within, output.name)
    body.outputs[position].declared = output.type
  end
  return body
end

---@param within Expansion
---@param step OnnxStep the call
---@param callee table a FunctionProto
---@param results string[]
---@param steps OnnxStep[]
local function inline(within, step, callee, results, steps)
  check.that(#step.inputs <= #callee.input and #results <= #callee.output, "malformed: a call of %s", step.type)
  local opset = standard_opset(callee.opset_import)
  local inner = nested(within, { links = {}, prefix = step.name .. "/", arguments = step.given, opset = opset })
  for _, default in ipairs(callee.attribute_proto) do
    step.given[default.name or ""] = step.given[default.name or ""] or default
  end
  for position, name in ipairs(callee.input) do
    inner.links[name] = step.inputs[position] or false
  end
  expand_nodes(inner, callee.node, steps)
  for position, name in ipairs(results) do
    if name ~= "" then
      define(within, name, find(inner, callee.output[position]))
    end
  end
end

---@param within Expansion
---@param node table a NodeProto
---@return OnnxStep
local function new_step(within, node)
  local name = (node.name or "") ~= "" and node.name or node.output[1] or ""
  local step = { name = within.prefix .. name, type = full_name(node, node.op_type), opset = within.opset }
  step.inputs, step.outputs, step.given, step.bodies = {}, {}, {}, {}
  step.node, step.reads = node, {}
  check.that((node.op_type or "") ~= "", "malformed: the node '%s' has no operator", step.name)
  for position, input in ipairs(node.input) do
    step.inputs[position] = input ~= "" and within.links[input] ~= false and find(within, input)
  end
  for _, attribute in ipairs(node.attribute) do
    local key, reference = attribute.name or "", attribute.ref_attr_name or ""
    step.given[key] = reference == "" and attribute or within.arguments[reference]
    if attribute.g then
      local links = setmetatable({}, { __index = within.links })
      step.bodies[key] = expand_graph(nested(within, { links = links }), attribute.g)
    end
  end
  return step
end

---@param within Expansion
---@param nodes table[]
---@param steps OnnxStep[] added to
function expand_nodes(within, nodes, steps)
  for _, node in ipairs(in_order(nodes)) do
    within.shared.count = within.shared.count + 1
    registry.supports(within.shared.count <= MAX_STEPS, "a model of more than %d nodes", MAX_STEPS)
    local step = new_step(within, node)
    local callee = not registry.operators[step.type] and within.shared.functions[step.type]
    if step.type == "Identity" and step.inputs[1] then
      local link = define(within, node.output[1], step.inputs[1] --[[@as Link]])
      link.aliases = link.aliases or {}
      link.aliases[node.output[1]] = true
    elseif step.type == "Constant" and step.given.value and step.given.value.t then
      define_tensor(within, node.output[1], step.given.value.t)
    elseif step.type == "Constant" and step.given.value_floats then
      local items = step.given.value_floats.floats
      define_tensor(within, node.output[1], { data_type = FLOAT, dims = { #items }, stored = core.onnx_floats(items) })
    elseif callee then
      inline(within, step, callee, node.output, steps)
    else
      for position, name in ipairs(node.output) do
        step.outputs[position] = name ~= "" and define(within, name)
      end
      table.insert(steps, step)
    end
  end
end

---Whether an input is one number, which a user may make a constant.
---@param link Link
---@return boolean
local function is_one_number(link)
  for _, dimension in ipairs(((link.type.tensor_type or {}).shape or { dim = {} }).dim) do
    if dimension.dim_value ~= 1 then
      return false
    end
  end
  return true
end

---@param body Body
local function find_late_values(body)
  for _, step in ipairs(body.steps) do
    local reads, is_late, may_learn = { table.unpack(step.inputs) }, false, false
    for _, inner in pairs(step.bodies) do
      for _, link in ipairs(inner.inputs) do
        link.is_late = true
      end
      find_late_values(inner)
      table.move(inner.outputs, 1, #inner.outputs, #reads + 1, reads)
    end
    for _, link in ipairs(not registry.reads_shape(step) and reads or {}) do
      is_late = is_late or link and (link.is_late or link.tensor and not values.folds(link.tensor.dims, {})) or false
      may_learn = may_learn or link and link.may_learn or false
    end
    for _, link in ipairs(step.outputs) do
      if link then
        link.is_late, link.may_learn = is_late, may_learn
      end
    end
  end
end

---Drops the steps that no output needs, and notes how the others read their inputs.
---@param body Body
---@param kept OnnxStep[] added to, with those of inner graphs
local function prune(body, kept)
  for _, link in ipairs(body.outputs) do
    link.needed = true
  end
  local backwards = {}
  for index = #body.steps, 1, -1 do
    local step, needed, early = body.steps[index], false, false
    for _, link in ipairs(step.outputs) do
      needed, early = needed or link and link.needed or false, early or link and link.uses.import or false
    end
    if needed then
      local operator = registry.operators[step.type]
      early = early and not registry.reads_shape(step)
      step.is_early = early
      for position, link in ipairs(step.inputs) do
        if link then
          local kind = operator and registry.kind(operator, position) or "value"
          link.needed, link.uses[kind] = true, true
          link.uses.import = link.uses.import or early or registry.AT_IMPORT[kind]
          local waits = link.is_late or link.may_learn and next(step.bodies)
          link.uses.import = link.uses.import or kind == "choice" and not waits
        end
      end
      for _, inner in pairs(step.bodies) do
        for position, link in ipairs(step.type == "If" and inner.outputs or {}) do
          link.uses.import = link.uses.import or (step.outputs[position] or link).uses.import
        end
        prune(inner, kept)
      end
      backwards[#backwards + 1], kept[#kept + 1] = step, step
    end
  end
  body.steps = {}
  for index = #backwards, 1, -1 do
    table.insert(body.steps, backwards[index])
  end
end

---@param graph Graph
---@param steps OnnxStep[]
local function refuse_what_is_lacking(graph, steps)
  local lacking = { operator = {}, attribute = {}, type = {} }
  for _, step in ipairs(steps) do
    local operator = registry.operators[step.type]
    lacking.operator[step.type] = not operator or nil
    for name in next, operator and step.given or {} do
      -- The first opsets have this hint for memory planning on many operators.
      local known = operator.attributes[name] ~= nil or name == "consumed_inputs"
      lacking.attribute[step.type .. "." .. name] = not known or nil
    end
  end
  for _, link in ipairs(graph.tensors) do
    local dtype, name = values.type_of(link.tensor.data_type)
    lacking.type[name] = not dtype or nil
  end
  for _, link in ipairs(graph.inputs) do
    local declared = link.type.tensor_type
    local dtype, name = values.type_of(declared and declared.elem_type)
    name = declared and name or (next(link.type) or "undefined"):gsub("_type$", "")
    lacking.type[name] = not dtype or nil
  end
  local parts = {}
  for _, kind in ipairs { "operator", "attribute", "type" } do
    local names = {}
    for name in pairs(lacking[kind]) do
      table.insert(names, name)
    end
    parts[#parts + 1] = names[1] and ("the %s%s %s"):format(kind, names[2] and "s" or "", table.concat(names, ", "))
  end
  check.that(#parts == 0, "not supported: %s", table.concat(parts, "; "))
end

---@param step OnnxStep
---@return Attributes
local function read_attributes(step)
  local operator = registry.operators[step.type]
  check.that(step.opset or step.type:find "%.", "malformed: it has no opset")
  ---@type Attributes
  local attributes = { opset = step.opset or NEWEST_OPSET, output_count = #step.outputs }
  for name, default in pairs(operator.attributes) do
    local is_marker, given = type(default) == "table", step.given[name]
    local field = is_marker and default.field or ({ integer = "i", float = "f" })[math.type(default)] or "s"
    if given then
      local fits = (given.type or 0) == 0 and given[field] or TYPE_FIELDS[given.type] == field
      -- A writer may leave out a value that is zero or empty.
      attributes[name] = step.bodies[name] or given[field] or ({ i = 0, f = 0.0, s = "" })[field]
      fits = fits and attributes[name] and (field == "g") == (step.bodies[name] ~= nil)
      check.that(fits, "malformed: the attribute %s of '%s' has the wrong type", name, step.name)
    elseif not is_marker then
      attributes[name] = default
    end
  end
  return attributes
end

---Lets each value lead to the step that makes it and those that read it.
---@param step OnnxStep
local function connect(step)
  for position, link in ipairs(step.inputs) do
    if link then
      local name = step.node.input[position]
      local read = { step = step, position = position, alias = link.aliases and link.aliases[name] and name or nil }
      table.insert(link.reads, read)
      table.insert(step.reads, read)
    end
  end
  for _, link in ipairs(step.outputs) do
    if link then
      link.maker = step
    end
  end
end

---@param path string
---@param format ModelFormat
---@param output_names? string[] in place of the file's outputs
---@return Graph
return function(path, format, output_names)
  local model = (format == "onnx" and core.read_onnx or require "ingot.tflite.read")(path)
  check.that(model.graph, "not an ONNX file, or a truncated one: it has no graph")
  check.that(#model.opset_import > 0 or (model.ir_version or 0) < 3, "truncated or malformed: it has no opset")
  local shared = { functions = {}, tensors = {}, count = 0 }
  for _, callee in ipairs(model.functions) do
    shared.functions[full_name(callee, callee.name)] = callee
  end
  local opset = #model.opset_import == 0 and 1 or standard_opset(model.opset_import)
  local within = { links = {}, opset = opset, prefix = "", arguments = {}, depth = 0, shared = shared }
  local graph = expand_graph(within, model.graph) --[[@as Graph]]

  graph.output_names, graph.outputs, graph.tensors = output_names or {}, {}, {}
  for position, output in ipairs(output_names and {} or model.graph.output) do
    graph.output_names[position] = output.name
  end
  check.that(#graph.output_names > 0, "the model has no outputs")
  for position, name in ipairs(graph.output_names) do
    local maker
    for _, step in ipairs(within.links[name] and {} or graph.steps) do
      maker = maker or step.name == name and step
    end
    graph.outputs[position] = within.links[name]
      or maker and maker.outputs[1]
      or check.fail("the model has no value '%s'%s", name, check.suggestion(name, within.links, true))
  end

  for _, link in ipairs(graph.inputs) do
    link.is_late = not is_one_number(link)
  end
  find_late_values(graph)
  local steps = {}
  prune(graph, steps)
  for _, link in ipairs(shared.tensors) do
    graph.tensors[#graph.tensors + 1] = link.needed and link or nil
  end
  refuse_what_is_lacking(graph, steps)
  graph.model, graph.format, graph.every_step, graph.lost = model, format, {}, {}
  for index = #steps, 1, -1 do
    steps[index].attributes = read_attributes(steps[index])
    connect(steps[index])
    table.insert(graph.every_step, steps[index])
  end
  return graph
end
