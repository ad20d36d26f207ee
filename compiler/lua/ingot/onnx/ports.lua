-- What a file declares of its inputs and outputs.
local core = require "ingot.core"
local values = require "ingot.onnx.values"

local NUMPY_CODES = {
  uint8 = "u1",
  int8 = "i1",
  int16 = "i2",
  int32 = "i4",
  int64 = "i8",
  bool = "b1",
  float16 = "f2",
  double = "f8",
}

local ports = {}

---@param link Link
---@return Dtype
---@return (integer|string|false)[]? dimensions each fixed, named or neither; nil if not even the rank is declared
function ports.declared(link)
  local declared = link.type.tensor_type
  local dimensions = declared.shape and {}
  for position, dimension in ipairs(declared.shape and declared.shape.dim or {}) do
    local extent, name = dimension.dim_value or -1, dimension.dim_param or ""
    dimensions[position] = extent > 0 and extent or name ~= "" and name
  end
  local dtype = values.supported_type(declared.elem_type)
  local held = dtype == "double" and "float" or dtype --[[@as Dtype]]
  return held, --[[@as Dtype]]
    dimensions
end

---@class Scaling
---@field scale number
---@field zero_point integer

---@param link Link|false|nil
---@return number?
local function stored_number(link)
  return link and link.tensor and values.count(link.tensor.dims) == 1 and core.onnx_numbers(link.tensor.stored)[1]
    or nil
end

---How a port's ints are stored, and what they stand for. TFLite declares that, and ONNX shows it by dequantizing them.
---@param link Link
---@return NarrowType?
---@return Scaling?
function ports.narrow(link)
  local declared = (link.type or link.declared or {}).tensor_type or {}
  local storage, read = values.narrow_type(declared.elem_type), link.reads[1]
  local step = storage and link.type and read and read.position == 1 and read.step
  local scale = step and step.type:find "DequantizeLinear$" and stored_number(step.inputs[2])
  local zero_point = step and (not step.inputs[3] and 0 or stored_number(step.inputs[3]))
  return storage,
    scale and zero_point and { scale = scale, zero_point = zero_point } or storage and declared.quantization
end

---NumPy's code for the type of an output.
---@param link Link
---@param y Tensor
---@return string
function ports.numpy_code(link, y)
  local declared, name = values.type_of(((link.declared or {}).tensor_type or {}).elem_type)
  if (declared == "double" and "float" or declared) ~= y:dtype() then
    name = values.storage(y) or y:dtype() == "int" and "int64" or y:dtype()
  end
  return NUMPY_CODES[name] or "f4"
end

return ports
