-- What flows along an ONNX graph: a tensor, or a small array that is known at import. Known arrays have 64-bit
-- integers and may be empty, and they answer a tensor's questions about shape, so an operator is written once for both.
local check = require "ingot.check"
local core = require "ingot.core"

---@class Known
---@field element Dtype|"double"
---@field storage? NarrowType
---@field extents Shape
---@field items number[] row-major; a bool is 0 or 1
local Known = { __name = "constant" }
Known.__index = Known

---@alias Value Tensor|Known

local values = {}

---The most elements that are worked out at import.
values.LIMIT = 1024

---The same where the import cannot go on without them.
local MOST_WORKED_OUT = 65536

local TYPES =
  { [1] = "float", [2] = "int", [3] = "int", [5] = "int", [6] = "int", [7] = "int", [9] = "bool", [11] = "double" }
TYPES[10], TYPES[16] = "float", "float" -- float16 and bfloat16
local TYPE_NAMES = {}
for name in
  ([[float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 complex128 bfloat16
  float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0]]):gmatch "%S+"
do
  table.insert(TYPE_NAMES, name)
end

---The least and the most of each narrow type.
values.NARROW = { int8 = { -128, 127 }, uint8 = { 0, 255 }, int16 = { -32768, 32767 } }

---@param name string
---@return integer|string code the name itself, if ONNX has no such type
function values.code_of(name)
  for code, known in ipairs(TYPE_NAMES) do
    if known == name then
      return code
    end
  end
  return name
end

---@param code integer?
---@return NarrowType?
function values.narrow_type(code)
  return values.NARROW[TYPE_NAMES[code]] and TYPE_NAMES[code]
end

---The element type for one of ONNX's codes. Only known arrays hold doubles as such.
---@param code integer|string|nil
---@return Dtype|"double"|nil
---@return string name ONNX's
function values.type_of(code)
  return TYPES[code], TYPE_NAMES[code] or tostring(code or 0)
end

---@param code integer?
---@return Dtype|"double"
function values.supported_type(code)
  local dtype, name = values.type_of(code)
  return dtype or error(("the type %s is not supported"):format(name), 0)
end

---@param shape Shape
---@param first? integer
---@param last? integer
---@return integer
function values.count(shape, first, last)
  local count = 1
  for index = first or 1, last or #shape do
    check.that(shape[index] >= 0, "the shape %s has a negative extent", check.shape_text(shape))
    check.that(shape[index] <= (1 << 40) // math.max(count, 1), "a tensor is too large: over 2^40 elements")
    count = count * shape[index]
  end
  return count
end

---@param dtype Dtype|"double"
---@param shape Shape
---@param items number[]
---@param storage? NarrowType
---@return Known
function values.known(dtype, shape, items, storage)
  return setmetatable({ element = dtype, extents = shape, items = items, storage = storage }, Known)
end

---@param value any
---@return boolean
function values.is_known(value)
  return getmetatable(value) == Known
end

---Whether a result of this shape, from these operands, is worked out at import.
---@param shape Shape
---@param operands Value[]
---@return boolean
function values.folds(shape, operands)
  for _, operand in ipairs(operands) do
    if not values.is_known(operand) then
      return false
    end
  end
  return values.count(shape) <= values.LIMIT
end

---A number as an element of some type holds it.
---@param number number|boolean
---@param dtype Dtype|"double"
---@return number
function values.convert(number, dtype)
  if type(number) == "boolean" then
    return number and 1 or 0
  elseif dtype == "bool" then
    return number ~= 0 and 1 or 0
  elseif dtype == "int" then
    local whole = math.tointeger(number < 0 and math.ceil(number) or math.floor(number))
    return whole or error(("%s does not fit an integer"):format(number), 0)
  end
  return dtype == "float" and (string.unpack("f", string.pack("f", number))) or number + 0.0
end

---@param dtype Dtype|"double"
---@param shape Shape
---@param item fun(index: integer): number|boolean from 0
---@return Known
function values.generate(dtype, shape, item)
  local items = {}
  for index = 1, values.count(shape) do
    items[index] = values.convert(item(index - 1), dtype)
  end
  return values.known(dtype, shape, items)
end

---The type that a value has as a tensor.
---@param x Value
---@return Dtype
function values.held_as(x)
  return x:dtype() == "double" and "float" or x:dtype() --[[@as Dtype]]
end

---@param x Value
---@return Tensor
function values.tensor(x)
  if not values.is_known(x) then
    return x --[[@as Tensor]]
  end
  ---@cast x Known
  check.that(#x.items > 0, "an empty tensor, %s, is not supported", check.shape_text(x.extents))
  local dtype, uniform = values.held_as(x), true
  for _, item in ipairs(x.items) do
    local fits = dtype ~= "int" or item >= -0x80000000 and item <= 0x7fffffff
    check.that(fits, "the int64 %s is not supported: it does not fit 32 bits", item)
    fits = x.element ~= "double" or math.abs(item) == math.huge or math.abs(values.convert(item, "float")) ~= math.huge
    check.that(fits, "the double %s is not supported: it does not fit 32 bits", item)
    uniform = uniform and item == x.items[1] and 1 / item == 1 / x.items[1] -- which tells -0 from 0
  end
  if x.storage then
    return core.data(x.storage, x.extents, x.items)
  elseif uniform then
    return core.constant(dtype, x.extents, x.items[1])
  end
  return core.data(dtype == "bool" and "int" or dtype, x.extents, x.items):to(dtype)
end

---@return Shape
function Known:sizes()
  return { table.unpack(self.extents) }
end

---@return integer
function Known:dim()
  return #self.extents
end

---@return integer
function Known:numel()
  return #self.items
end

---@return Dtype|"double"
function Known:dtype()
  return self.element
end

---An axis of a tensor of some rank, from 0. Unlike PyTorch's, a scalar has none.
---@param axis integer
---@param rank integer
---@return integer
function values.axis(axis, rank)
  check.that(rank > 0, "a scalar has no axis %d", axis)
  return check.axis(axis, rank)
end

---@param axis integer
---@return integer
function Known:size(axis)
  return self.extents[values.axis(axis, #self.extents) + 1]
end

---@param shape Shape
---@return Known
function Known:reshape(shape)
  if values.count(shape) ~= #self.items then
    check.fail("cannot reshape %s to %s", check.shape_text(self.extents), check.shape_text(shape))
  end
  return values.known(self.element, shape, self.items, self.storage)
end

---@param x Known
---@param shape Shape
---@param strides integer[]
---@return Known
local function strided(x, shape, strides)
  local result = values.generate(x.element, shape, function(index)
    local offset = 1
    for position = #shape, 1, -1 do
      offset, index = offset + index % shape[position] * strides[position], index // shape[position]
    end
    return x.items[offset]
  end)
  result.storage = x.storage
  return result
end

---A tensor that is made of constants alone, as a known array. Any other value stays as it is.
---@param x Value
---@return Value
function values.worked_out(x)
  if not core.is_tensor(x) or x:numel() > MOST_WORKED_OUT then
    return x
  end
  local tensor = x --[[@as Tensor]]
  local numbers = core.work_out(x:dtype() == "bool" and tensor:int() or tensor)
  return numbers and values.generate(x:dtype(), x:sizes(), function(index)
    return numbers[index + 1]
  end) or x
end

---@param order integer[]
---@return Known
function Known:permute(order)
  check.that(#order == #self.extents, "a permutation of %s needs %d axes", check.shape_text(self.extents), self:dim())
  local shape, strides = {}, {}
  for position, axis in ipairs(check.axes(#order, order)) do
    shape[position], strides[position] = self.extents[axis + 1], values.count(self.extents, axis + 2)
  end
  return strided(self, shape, strides)
end

---@param a Shape
---@param b Shape
---@return Shape
function values.broadcast_shape(a, b)
  local shape, rank = {}, math.max(#a, #b)
  for position = 1, rank do
    local x, y = a[position - rank + #a] or 1, b[position - rank + #b] or 1
    if x ~= y and x ~= 1 and y ~= 1 then
      check.fail("cannot broadcast %s with %s", check.shape_text(a), check.shape_text(b))
    end
    shape[position] = x == 1 and y or x
  end
  return shape
end

---@param x Value
---@param shape Shape that `x` broadcasts to
---@return Value
function values.expand(x, shape)
  if values.count(shape) == 0 then
    return values.known(x:dtype(), shape, {})
  elseif not values.folds(shape, { x }) then
    return core.broadcast(values.tensor(x), shape)
  end
  local from, strides = x:sizes(), {}
  for position = 1, #shape do
    local own = position - #shape + #from
    strides[position] = (from[own] or 1) == 1 and 0 or values.count(from, own + 1)
  end
  return strided(x --[[@as Known]], shape, strides)
end

---@param x Value
---@param axis integer
---@param extent integer
---@return Shape
local function resized(x, axis, extent)
  local shape = x:sizes()
  shape[axis + 1] = extent
  return shape
end

---The slices at some indices along an axis.
---@param x Value
---@param axis integer
---@param indices integer[] within the axis
---@return Value
function values.take(x, axis, indices)
  local shape, extent, inner = resized(x, axis, #indices), x:size(axis), values.count(x:sizes(), axis + 2)
  if values.folds(shape, { x }) then
    return values.generate(x:dtype(), shape, function(index)
      local outer, position = index // inner // #indices, index // inner % #indices
      return (x --[[@as Known]]).items[(outer * extent + indices[position + 1]) * inner + index % inner + 1]
    end)
  end
  local step = #indices > 1 and indices[2] - indices[1] or 1
  for position = 2, #indices do
    if step == 0 or indices[position] - indices[position - 1] ~= step then
      return values.tensor(x):index_select(axis, core.data("int", { #indices }, indices))
    end
  end
  return values.slice(values.tensor(x), axis, indices[1], #indices, step)
end

---@param x Value
---@param axis integer
---@param start integer
---@param count integer
---@param step integer
---@return Value
function values.slice(x, axis, start, count, step)
  local shape = resized(x, axis, count)
  if values.count(shape) == 0 then
    return values.known(x:dtype(), shape, {})
  elseif not values.folds(shape, { x }) then
    return core.slice(values.tensor(x), axis, start, count, count > 1 and step or 1)
  end
  local indices = {}
  for position = 1, count do
    indices[position] = start + (position - 1) * step
  end
  return values.take(x, axis, indices)
end

---@param pieces Value[]
---@param axis integer
---@return Value
function values.concat(pieces, axis)
  local first, extent, filled = pieces[1], 0, {}
  for _, piece in ipairs(pieces) do
    if piece:dim() ~= first:dim() or not check.same_shape(resized(piece, axis, 0), resized(first, axis, 0)) then
      check.fail("cannot concatenate %s with %s", check.shape_text(first:sizes()), check.shape_text(piece:sizes()))
    end
    local is_alike = values.held_as(piece) == values.held_as(first)
    check.that(is_alike, "cannot concatenate %s with %s", first:dtype(), piece:dtype())
    extent, filled[#filled + 1] = extent + piece:size(axis), piece:numel() > 0 and piece or nil
  end
  local shape, items = resized(first, axis, extent), {}
  if not values.folds(shape, filled) then
    for position, piece in ipairs(filled) do
      filled[position] = values.tensor(piece)
    end
    return core.concat(filled, axis)
  end
  local rows = #filled > 0 and values.count(shape, 1, axis) or 0
  for row = 0, rows - 1 do
    for _, piece in ipairs(filled) do
      local length = #piece.items // rows
      table.move(piece.items, row * length + 1, (row + 1) * length, #items + 1, items)
    end
  end
  return values.known(first:dtype(), shape, items)
end

---Applies an elementwise formula: the one for numbers if every operand is known, and otherwise the one for tensors.
---@param dtype Dtype|"double" of the result
---@param on_tensors fun(...: Tensor): Tensor
---@param on_numbers? fun(...: number): number|boolean
---@param ... Value
---@return Value
function values.map(dtype, on_tensors, on_numbers, ...)
  local operands, shape = { ... }, {}
  for _, operand in ipairs(operands) do
    shape = values.broadcast_shape(shape, operand:sizes())
  end
  if values.count(shape) == 0 then
    return values.known(dtype, shape, {})
  end
  local formula = values.folds(shape, operands) and on_numbers
  local prepared = {}
  for position, operand in ipairs(operands) do
    prepared[position] = formula and values.expand(operand, shape) or values.tensor(operand)
  end
  if not formula then
    return on_tensors(table.unpack(prepared))
  end
  return values.generate(dtype, shape, function(index)
    local numbers = {}
    for position, operand in ipairs(prepared) do
      numbers[position] = operand.items[index + 1]
    end
    return formula(table.unpack(numbers))
  end)
end

---@param x Value
---@return NarrowType?
function values.storage(x)
  local storage = values.is_known(x) and (x --[[@as Known]]).storage
    or core.is_tensor(x) and core.storage(x --[[@as Tensor]])
  return values.NARROW[storage] and storage --[[@as NarrowType]] or nil
end

---Ints as a narrow type holds them: they wrap around.
---@param x Value
---@param storage NarrowType
---@return Value
function values.wrap(x, storage)
  local least, most = table.unpack(values.NARROW[storage])
  if values.storage(x) == storage then
    return x
  end
  local result = values.map("int", function(tensor)
    return ((tensor - least & most - least) + least):to(storage)
  end, function(number)
    return (number - least & most - least) + least
  end, x)
  return values.is_known(result) and values.known("int", result:sizes(), (result --[[@as Known]]).items, storage)
    or result
end

---@param x Value
---@return number? number its one element, if that is known
function values.number(x)
  return values.is_known(x) and x:numel() == 1 and (x --[[@as Known]]).items[1] or nil
end

return values
