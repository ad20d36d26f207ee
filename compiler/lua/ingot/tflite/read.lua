-- Translates a TFLite file into the tables of an ONNX model, whose operators are those of the domain "tflite". From
-- there on the two formats share one importer.
local builtin = require "ingot.tflite.builtin"
local check = require "ingot.check"
local core = require "ingot.core"
local flatbuffer = require "ingot.tflite.flatbuffer"
local registry = require "ingot.onnx.registry"
local schema = require "ingot.tflite.schema"
local values = require "ingot.onnx.values"

---@class TfliteFile
---@field operators string[] the name of each code
---@field subgraphs FlatTable[]
---@field buffers FlatTable[]
---@field taken table<string, integer> how often each name was wanted
---@field is_open table<FlatTable, boolean> the subgraphs that are being read

---@class TfliteTensor
---@field name string
---@field type string
---@field shape integer[]
---@field flat FlatTable
---@field is_variable boolean
---@field quantization? Quantization

local OPSET, LONGEST_NAME = 21, 200

for _, name in ipairs(core.library "ingot.tflite.operators.") do
  require(name)
end

---@generic T
---@param list T[]
---@param index integer from 0
---@param what string
---@return T
local function item(list, index, what)
  return list[index + 1] or error(("malformed: it has no %s %d"):format(what, index), 0)
end

---Converters join the names of all that they fused with semicolons, and may give two tensors one name, or none.
---@param file TfliteFile
---@param wanted string
---@return string
local function new_name(file, wanted)
  wanted = wanted:sub(1, LONGEST_NAME):match "^[^;%c]+" or ""
  wanted = wanted ~= "" and utf8.len(wanted) and wanted or "tensor"
  local name = wanted
  while file.taken[name] do
    file.taken[wanted] = file.taken[wanted] + 1
    name = ("%s_%d"):format(wanted, file.taken[wanted])
  end
  file.taken[name] = 1
  return name
end

---@param tensor TfliteTensor
---@return Quantization?
local function read_quantization(tensor)
  local flat, fields = tensor.flat:table(schema.TENSOR.quantization), schema.QUANTIZATION
  if not flat or not tensor.type:find "int" then
    return nil
  end
  local scales, zero_points = flat:numbers(fields.scales, "f"), flat:numbers(fields.zero_points, "i8")
  local axis = #tensor.shape == 1 and 0 or flat:number(fields.axis, "i4")
  registry.supports(flat:number(fields.details, "B") == 0, "the quantization in blocks of '%s'", tensor.name)
  local fits = #scales <= 1 or #scales == tensor.shape[axis + 1]
  check.that(fits, "malformed: '%s' has %d scales along axis %d", tensor.name, #scales, axis)
  for index, scale in ipairs(scales) do
    zero_points[index] = zero_points[index] or zero_points[1] or 0
    local is_sound = scale >= 0 and scale < math.huge and math.abs(zero_points[index] + 0.0) <= 0xffff
    check.that(
      is_sound,
      "malformed: '%s' has a scale of %s and a zero point of %d",
      tensor.name,
      scale,
      zero_points[index]
    )
  end
  zero_points = { table.unpack(zero_points, 1, #scales) }
  return scales[1] and { type = tensor.type, scales = scales, zero_points = zero_points, axis = axis }
end

---@param file TfliteFile
---@param tensor TfliteTensor
---@return table? initializer nil unless the file holds its elements
local function read_initializer(file, tensor)
  local index = tensor.flat:number(schema.TENSOR.buffer, "I4")
  local buffer = index > 0 and item(file.buffers, index, "buffer")
  local offset = buffer and buffer:number(schema.BUFFER.offset, "i8") or 0
  local bytes = buffer
      and (offset > 1 and buffer:span(offset, buffer:number(schema.BUFFER.size, "i8")) or buffer:text(
        schema.BUFFER.data
      ))
    or ""
  if bytes == "" and (values.count(tensor.shape) > 0 or not buffer) then
    return nil
  end
  local name = tensor.flat:table(schema.TENSOR.sparsity) and "sparse " .. tensor.type or tensor.type
  local code = values.code_of(name)
  local initializer = { name = tensor.name, dims = tensor.shape, data_type = code, metadata_props = {} }
  if values.type_of(code) or name == "float16" then
    initializer.stored =
      registry.concerning(("the tensor '%s'"):format(tensor.name), core.onnx_raw, code, tensor.shape, bytes)
    initializer.data_type = name == "float16" and values.code_of "float" or code
  end
  initializer.is_fixed = tensor.quantization ~= nil
  return initializer
end

---@param tensor TfliteTensor
---@return table value_info
local function declaration(tensor)
  local dimensions, signature = {}, tensor.flat:numbers(schema.TENSOR.signature, "i4")
  for position, extent in ipairs(tensor.shape) do
    dimensions[position] = { dim_value = signature[position] ~= -1 and extent or nil }
  end
  local declared = { elem_type = values.code_of(tensor.type), shape = { dim = dimensions } }
  declared.quantization = builtin.single(tensor.quantization)
  return { name = tensor.name, type = { tensor_type = declared }, metadata_props = {} }
end

local read_subgraph

---@param file TfliteFile
---@param tensors TfliteTensor[]
---@param flat FlatTable
---@return table node
local function read_operator(file, tensors, flat)
  local name = item(file.operators, flat:number(schema.OPERATOR.code, "I4"), "operator code")
  local call = builtin.read_options(name, flat:table(schema.OPERATOR.options))
  ---@type table<string, any>
  local node = { domain = "tflite", op_type = name, attribute = { { name = "call", t = call } }, metadata_props = {} }
  node.name = new_name(file, name:lower())
  for _, side in ipairs { "input", "output" } do
    local names = {}
    node[side], call[side .. "s"] = names, {}
    for position, index in ipairs(flat:numbers(schema.OPERATOR[side .. "s"], "i4")) do
      local tensor = (index ~= -1 or side == "output") and item(tensors, index, "tensor")
      names[position] = tensor and not tensor.is_variable and tensor.name or ""
      call[side .. "s"][position] = tensor and tensor.quantization or false
      call.type = call.type or side == "output" and tensor and tensor.type or nil
    end
  end
  for _, key in ipairs { "condition_graph", "body_graph" } do
    node.attribute[#node.attribute + 1] = call[key] and { name = key, g = read_subgraph(file, call[key], {}) }
  end
  -- Weights of 16 bits are floats as soon as they are read.
  if name == "DEQUANTIZE" and not call.inputs[1] then
    node.domain, node.op_type, node.attribute = "", "Identity", {}
  end
  return node
end

---@param file TfliteFile
---@param index integer
---@param port_names table<integer, string> by tensor
---@return table graph
function read_subgraph(file, index, port_names)
  local flat, tensors = item(file.subgraphs, index, "subgraph"), {}
  check.that(not file.is_open[flat], "malformed: subgraph %d runs itself", index)
  file.is_open[flat] = true
  local graph = { node = {}, initializer = {}, sparse_initializer = {}, value_info = {}, metadata_props = {} }
  for position, entry in ipairs(flat:tables(schema.SUBGRAPH.tensors)) do
    local code = entry:number(schema.TENSOR.type, "b")
    local tensor = {
      name = new_name(file, port_names[position - 1] or entry:text(schema.TENSOR.name)),
      type = schema.TYPES[code] or ("number %d"):format(code),
      shape = entry:numbers(schema.TENSOR.shape, "i4"),
      is_variable = entry:number(schema.TENSOR.is_variable, "B") ~= 0,
      flat = entry,
    }
    tensor.quantization, tensors[position] = read_quantization(tensor), tensor
    graph.initializer[#graph.initializer + 1] = read_initializer(file, tensor)
  end
  for _, side in ipairs { "input", "output" } do
    graph[side] = {}
    for position, tensor in ipairs(flat:numbers(schema.SUBGRAPH[side .. "s"], "i4")) do
      graph[side][position] = declaration(item(tensors, tensor, "tensor"))
    end
  end
  for position, operator in ipairs(flat:tables(schema.SUBGRAPH.operators)) do
    graph.node[position] = read_operator(file, tensors, operator)
  end
  file.is_open[flat] = nil
  return graph
end

---@param code FlatTable
---@return string
local function operator_name(code)
  local number = math.max(code:number(schema.CODE.byte, "b"), code:number(schema.CODE.number, "i4"))
  local name = schema.OPERATORS[number] or ("BUILTIN_%d"):format(number)
  return name == "CUSTOM" and "custom." .. code:text(schema.CODE.custom_name):sub(1, LONGEST_NAME):gsub("[^%w_]", "_")
    or name
end

---@param path string
---@return table model a ModelProto
return function(path)
  local bytes = core.read_model_bytes(path)
  check.that(bytes:sub(5, 8) == "TFL3", "not a TFLite file: it lacks the identifier TFL3")
  local root, port_names = flatbuffer(bytes), {}
  local file = { operators = {}, taken = {}, is_open = {} }
  file.subgraphs, file.buffers = root:tables(schema.MODEL.subgraphs), root:tables(schema.MODEL.buffers)
  for position, code in ipairs(root:tables(schema.MODEL.codes)) do
    file.operators[position] = operator_name(code)
  end
  for _, signature in ipairs(root:tables(schema.MODEL.signatures)) do
    for _, side in ipairs(signature:number(schema.SIGNATURE.subgraph, "I4") == 0 and { "inputs", "outputs" } or {}) do
      for _, port in ipairs(signature:tables(schema.SIGNATURE[side])) do
        port_names[port:number(schema.PORT.tensor, "I4")] = port:text(schema.PORT.name)
      end
    end
  end
  return {
    graph = read_subgraph(file, 0, port_names),
    opset_import = { { version = OPSET } },
    functions = {},
    metadata_props = {},
  }
end
