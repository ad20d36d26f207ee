-- Quantized tensors. An operator on them is its float counterpart between a dequantization and a quantization, which
-- the compiler folds into integer arithmetic.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, registry.define, registry.supports

for _, name in ipairs { "activations", "dense", "pooling", "elementwise", "convolution", "reductions", "shapes" } do
  require("ingot.onnx.operators." .. name)
end

---@param x Value?
---@return Tensor|number|nil
local function number_or_tensor(x)
  return x and (values.number(x) or values.tensor(x))
end

---@param scale Value
---@param zero_point Value?
---@param axis integer?
---@return integer? axis nil if all elements share them
local function axis_for(scale, zero_point, axis)
  supports(scale:dim() <= 1, "a scale of %d axes", scale:dim())
  return (scale:numel() > 1 or zero_point and zero_point:numel() > 1) and axis or nil
end

---@param q Value
---@param scale Value
---@param zero_point Value?
---@param axis integer?
---@return Tensor
local function dequantize(q, scale, zero_point, axis)
  local options = { axis = axis_for(scale, zero_point, axis) }
  -- A layer with no weights in some channel may be given a scale of 0.
  local scales = values.number(scale) == 0 and values.tensor(scale) or number_or_tensor(scale)
  return F.dequantize(values.tensor(q), scales --[[@as Tensor]], number_or_tensor(zero_point) --[[@as Tensor]], options)
end

---@param x Tensor
---@param scale Value
---@param zero_point Value?
---@param dtype NarrowType? where there is no zero point to tell it
---@param axis integer?
---@return Tensor
local function quantize(x, scale, zero_point, dtype, axis)
  dtype = zero_point and values.storage(zero_point) or not zero_point and dtype or nil
  supports(dtype, "quantizing to a type other than int8, uint8 and int16")
  local options = { axis = axis_for(scale, zero_point, axis), dtype = dtype }
  return F.quantize(x, number_or_tensor(scale) --[[@as Tensor]], number_or_tensor(zero_point) --[[@as Tensor]], options)
end

for _, domain in ipairs { "", "com.microsoft." } do
  local attributes = { axis = 1, block_size = 0, saturate = 1, output_dtype = 0 }
  define(domain .. "QuantizeLinear", "fixed fixed fixed?", attributes, function(node, x, scale, zero_point)
    registry.choose(node, "block_size", { [0] = true })
    local dtype = node.output_dtype == 0 and "uint8" or values.narrow_type(node.output_dtype)
    return quantize(values.tensor(x), scale, zero_point, dtype, node.axis)
  end)

  define(domain .. "DequantizeLinear", "fixed fixed fixed?", attributes, function(node, q, scale, zero_point)
    registry.choose(node, "block_size", { [0] = true })
    registry.choose(node, "output_dtype", { [0] = true, true })
    return dequantize(q, scale, zero_point, node.axis)
  end)
end

define("DynamicQuantizeLinear", "tensor", {}, function(_, x)
  local all = x:detach():flatten()
  local low, high = all:amin(0):minimum(0), all:amax(0):maximum(0)
  local scale = F.where(high:eq(low), 1, (high - low) / 255)
  local zero_point = F.quantize(low:neg(), scale, 0, { dtype = "uint8" })
  return F.quantize(x, scale, zero_point, { dtype = "uint8" }), scale, zero_point
end)

---@param x Tensor
---@param zero_point Value?
---@param shape Shape in which a vector of them lines up
---@return Tensor
local function centred(x, zero_point, shape)
  local zeros = zero_point and values.tensor(zero_point):float()
  return zeros and x:float() - (zeros:dim() == 1 and zeros:numel() > 1 and zeros:reshape(shape) or zeros) or x:float()
end

---@param x Tensor floats that are whole numbers
---@return Tensor ints which keep their gradient
local function as_ints(x)
  return core.custom(x:int(), { x }, function(gradient)
    return gradient
  end)
end

---A product of ints with constant weights. A zero point that changes from call to call is taken out of the sum.
---@param product fun(x: Tensor): Tensor of floats
---@param x Tensor
---@param zero_point Value?
---@param ones Shape the least for which the product broadcasts
---@return Tensor
local function integer_product(product, x, zero_point, ones)
  if not zero_point or values.number(zero_point) then
    return as_ints(product(centred(x, zero_point, {})))
  end
  local zeros = values.tensor(zero_point)
  return as_ints(product(x:float()))
    - (zeros:numel() > 1 and zeros:dim() == 1 and zeros:reshape(-1, 1) or zeros) * product(F.ones(ones)):int()
end

---@param x Value?
---@return boolean
local function is_constant(x)
  return not x or values.is_known(x) or core.is_fixed(x --[[@as Tensor]])
end

define("MatMulInteger", "tensor tensor fixed? fixed?", {}, function(_, a, b, a_zero, b_zero)
  check.that(values.storage(a) and values.storage(b), "takes bytes")
  supports(a:dim() >= 2 and b:dim() >= 2, "a vector")
  if is_constant(b) and is_constant(b_zero) then
    return integer_product(function(x)
      return x:matmul(centred(b, b_zero, { -1 }))
    end, a, a_zero, { 1, a:size(-1) })
  end
  local rows, columns = as_ints(centred(a, a_zero, { -1, 1 })), as_ints(centred(b, b_zero, { -1 }))
  return (rows:unsqueeze(-1) * columns:unsqueeze(-3)):sum(-2)
end)

---@param node Attributes
---@return Attributes
local function copy_of(node)
  local copy = {}
  for key, value in next, node do
    copy[key] = value
  end
  return copy
end

local CONV = registry.operators.Conv.attributes
local EXACT_TERMS = 258 -- of bytes, whose sum a float still holds

define("ConvInteger", "tensor tensor fixed? fixed?", CONV, function(node, x, weight, x_zero, weight_zero)
  check.that(values.storage(x) and values.storage(weight), "takes bytes")
  local is_exact = is_constant(weight) and is_constant(weight_zero)
    or weight:numel() // weight:size(0) <= EXACT_TERMS
  supports(is_exact, "a kernel of more than %d elements that is not a constant", EXACT_TERMS)
  local filters = centred(weight, weight_zero, { table.unpack({ -1, 1, 1, 1, 1 }, 1, weight:dim()) })
  return integer_product(function(image)
    return registry.call("Conv", copy_of(node), image, filters)
  end, x, x_zero, { 1, table.unpack(x:sizes(), 2) })
end)

local QUANTIZED = "fixed fixed fixed "
local OPTIONAL = "fixed fixed fixed? "

---@param bias Value?
---@param x_scale Value
---@param weight_scale Value
---@return Tensor?
local function dequantized_bias(bias, x_scale, weight_scale)
  return bias and values.tensor(bias):float() * values.tensor(weight_scale) * values.tensor(x_scale)
end

define("QLinearMatMul", QUANTIZED:rep(2) .. "fixed fixed", {}, function(_, a, a_scale, a_zero, b, b_scale, b_zero, ...)
  return quantize(dequantize(a, a_scale, a_zero, -2):matmul(dequantize(b, b_scale, b_zero, -1)), ...)
end)

define("QLinearConv", QUANTIZED:rep(2) .. "fixed fixed fixed?", CONV, function(node, x, x_scale, x_zero, ...)
  local weight, weight_scale, weight_zero, scale, zero_point, bias = ...
  local filters = dequantize(weight, weight_scale, weight_zero, 0)
  local y = registry.call(
    "Conv",
    copy_of(node),
    dequantize(x, x_scale, x_zero),
    filters,
    dequantized_bias(bias, x_scale, weight_scale)
  )
  return quantize(y, scale, zero_point)
end)

-- ONNX Runtime's quantizer writes those that follow.

local GEMM = { alpha = 1.0, transA = 0, transB = 0 }

define("com.microsoft.QGemm", QUANTIZED:rep(2) .. "fixed? fixed? fixed?", GEMM, function(node, a, a_scale, a_zero, ...)
  local b, b_scale, b_zero, bias, scale, zero_point = ...
  local attributes, weight = copy_of(node), dequantize(b, b_scale, b_zero, node.transB ~= 0 and 0 or 1)
  attributes.beta = node.alpha
  local y =
    registry.call("Gemm", attributes, dequantize(a, a_scale, a_zero), weight, dequantized_bias(bias, a_scale, b_scale))
  return scale and quantize(y, scale, zero_point, values.storage(a)) or y
end)

for _, name in ipairs { "Add", "Mul" } do
  define("com.microsoft.QLinear" .. name, "fixed " .. ("fixed? "):rep(7), {}, function(_, a, a_scale, a_zero, ...)
    local b, b_scale, b_zero, scale, zero_point = ...
    check.that(a_scale and b and b_scale and scale, "an input is missing")
    local y = registry.call(name, {}, dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero))
    return quantize(y, scale, zero_point, values.storage(a))
  end)
end

for _, name in ipairs { "Sigmoid", "LeakyRelu", "Softmax", "GlobalAveragePool", "AveragePool" } do
  local attributes = copy_of(registry.operators[name].attributes)
  attributes.channels_last, attributes.opset = 0, name == "Softmax" and 13 or nil
  define(
    "com.microsoft.QLinear" .. name,
    OPTIONAL .. "fixed? fixed?",
    attributes,
    function(node, x, x_scale, x_zero, scale, zero_point)
      registry.choose(node, "channels_last", { [0] = true })
      check.that(scale, "the scale of the result is missing")
      return quantize(
        registry.operators[name].run(node, dequantize(x, x_scale, x_zero)),
        scale,
        zero_point,
        values.storage(x)
      )
    end
  )
end

define("com.microsoft.QLinearConcat", "fixed*", { axis = 0 }, function(node, scale, zero_point, ...)
  local given, pieces = { ... }, {}
  check.that(#given > 0 and #given % 3 == 0, "needs a scale and a zero point for each input")
  for position = 1, #given, 3 do
    pieces[#pieces + 1] = dequantize(table.unpack(given, position, position + 2))
  end
  return quantize(F.cat(pieces, node.axis), scale, zero_point)
end)
