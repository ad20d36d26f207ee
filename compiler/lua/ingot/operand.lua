-- What may stand where a tensor belongs, PyTorch's type promotion, and the errors for Lua's traps.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"

local operand = {}

local SCALAR = {}
local WIDTH = { bool = 1, int = 2, float = 3 }
local BOOLEAN_HINT = "Lua's == and ~= do not compare elements, so write x:eq(0) or x:ne(0)"

---The metatable of parameters, which have the operators and methods of tensors.
---@type table<string, any>
operand.parameter_metatable = { __name = "parameter" }

---@param value any
---@return boolean
function operand.is_tensor(value)
  return core.is_tensor(value) or getmetatable(value) == operand.parameter_metatable
end

---A tensor, or the value of a parameter. Anything else is an error.
---@param value any
---@return Tensor
function operand.tensor(value)
  if core.is_tensor(value) then
    return value
  elseif getmetatable(value) == operand.parameter_metatable then
    return value:read()
  elseif type(value) == "boolean" then
    check.fail("expected a tensor, got a boolean: %s", BOOLEAN_HINT)
  elseif value == nil then
    check.fail "expected a tensor, got nil: is an argument missing, or a method called with a dot for a colon?"
  end
  error("expected a tensor, got " .. check.show(value), 0)
end

---@param value Tensor|number
---@return Dtype
local function dtype_of(value)
  local kind = math.type(value)
  return kind == "float" and "float" or kind == "integer" and "int" or core.dtype(value --[[@as Tensor]])
end

---A number or a tensor as a tensor, of its own type by default.
---@param value Tensor|number
---@param dtype? Dtype
---@return Tensor
function operand.to(value, dtype)
  if type(value) == "number" then
    dtype = dtype or dtype_of(value)
    if dtype == "int" and not (value >= -2 ^ 31 and value < 2 ^ 31) then
      check.fail("%s does not fit a 32-bit int", value)
    end
    return core.constant(dtype, SCALAR, value)
  end
  value = operand.tensor(value)
  return dtype and core.dtype(value) ~= dtype and core.cast(value, dtype) or value
end

---Brings two operands to the wider of their types: bool, then int, then float.
---@param a Tensor|number
---@param b Tensor|number
---@param least? Dtype the narrowest type that will do
---@return Tensor a
---@return Tensor b
---@return Dtype dtype
function operand.promote(a, b, least)
  local dtype = operand.wider(operand.wider(dtype_of(a), dtype_of(b)), least or "bool")
  return operand.to(a, dtype), operand.to(b, dtype), dtype
end

---@param a Dtype
---@param b Dtype
---@return Dtype
function operand.wider(a, b)
  return WIDTH[a] > WIDTH[b] and a or b
end

---A method as a function, whose first argument may then be a number too.
---@param method function
---@return function
function operand.as_function(method)
  local arity = core.arity(method)
  return function(x, ...)
    if arity and select(arity, ...) ~= nil then
      check.fail("takes %d argument%s but got %d", arity, arity == 1 and "" or "s", select("#", ...) + 1)
    end
    return method(type(x) == "number" and operand.to(x) or operand.tensor(x), ...)
  end
end

---The methods as tensors offer them, each wrapped at its first use.
operand.methods = setmetatable({}, {
  __index = core.entry(nil, function(methods, key)
    if type(key) ~= "string" then
      check.fail("a tensor cannot be indexed with []: write x:select(axis, index) or x:narrow(axis, start, length)")
    elseif not library.Tensor[key] then
      check.fail("a tensor has no method '%s'%s", key, check.suggestion(key, library.Tensor))
    end
    methods[key] = core.entry(key, library.Tensor[key], true)
    return methods[key]
  end),
})

---Gives tensors and parameters a metamethod.
---@param event string
---@param name string? what errors call it
---@param body function
function operand.operator(event, name, body)
  local wrapped = core.entry(name, body)
  core.tensor_metatable[event], operand.parameter_metatable[event] = wrapped, wrapped
end

---@param message string
---@return function
local function refusal(message)
  return function(...) -- luacheck: no unused args
    error(message, 0)
  end
end

core.set_converter(operand.tensor)
core.tensor_metatable.__index = operand.methods
core.tensor_metatable.__newindex =
  core.entry(nil, refusal "a tensor cannot be changed in place: make a new one, with F.where or F.cat")
core.tensor_metatable.__eq = core.entry(nil, refusal "== and ~= do not compare tensors: write x:eq(y) or x:ne(y)")
core.tensor_metatable.__tostring = function(x)
  return core.dtype(x) .. " tensor " .. check.shape_text(core.sizes(x))
end
operand.operator("__lt", nil, refusal "< and > do not compare tensors: write x:gt(0) or x:lt(0)")
operand.operator("__le", nil, refusal "<= and >= do not compare tensors: write x:ge(0) or x:le(0)")
operand.operator("__len", nil, refusal "a tensor has no # length: write x:size(0)")
operand.operator("__call", nil, refusal "a tensor cannot be called")
for _, event in ipairs { "__index", "__add", "__sub", "__mul", "__div", "__pow", "__unm" } do
  core.boolean_metatable[event] =
    core.entry(nil, refusal("got a boolean where a tensor, number or table belongs: " .. BOOLEAN_HINT))
end

return operand
