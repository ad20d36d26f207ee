-- Arithmetic, comparisons, activations and reductions.
local builtin = require "ingot.tflite.builtin"
local fixed_point = require "ingot.tflite.fixed_point"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, alias, define = library.F, builtin.alias, builtin.define

for name, onnx_name in
  ([[ABS Abs CEIL Ceil COS Cos ELU Elu EXP Exp FLOOR Floor HARD_SWISH HardSwish LOG Log LOGISTIC Sigmoid NEG Neg
  RELU Relu ROUND Round SIGN Sign SIN Sin SQRT Sqrt TANH Tanh LOG_SOFTMAX LogSoftmax PRELU PRelu POW Pow
  MAXIMUM Max MINIMUM Min ADD_N Sum EQUAL Equal LESS Less LESS_EQUAL LessOrEqual GREATER Greater
  GREATER_EQUAL GreaterOrEqual LOGICAL_AND And LOGICAL_OR Or LOGICAL_NOT Not FLOOR_MOD Mod SELECT_V2 Where
  QUANTIZE Identity DEQUANTIZE Identity]]):gmatch "(%S+)%s+(%S+)"
do
  alias(name, onnx_name)
end

alias("ADD", "Add", { options = "activation:b", exact = fixed_point.sum "add" })
alias("SUB", "Sub", { options = "activation:b", exact = fixed_point.sum "sub" })
alias("MUL", "Mul", { options = "activation:b" })
alias("DIV", "Div", { options = "activation:b" })

---@param names string
---@param signature string
---@param run fun(call: TfliteCall, ...: any): ...
---@param options? string
local function formula(names, signature, run, options)
  define(names, { signature = signature, run = run, options = options })
end

for name, bounds in pairs { RELU6 = { 0, 6 }, RELU_N1_TO_1 = { -1, 1 }, RELU_0_TO_1 = { 0, 1 } } do
  formula(name, "tensor", function(_, x)
    return x:clamp(bounds[1], bounds[2])
  end)
end

for name, method in pairs { SQUARE = "square", RSQRT = "rsqrt" } do
  formula(name, "tensor", function(_, x)
    return x[method](x)
  end)
end

formula("SQUARED_DIFFERENCE", "tensor tensor", function(_, a, b)
  return (a - b):square()
end)

formula("NOT_EQUAL", "value value", function(_, a, b)
  return registry.call("Not", {}, registry.call("Equal", {}, a, b))
end)

formula("FLOOR_DIV", "value value", function(_, a, b)
  return registry.call("Div", {}, registry.call("Sub", {}, a, registry.call("Mod", {}, a, b)), b)
end)

-- A condition of one axis chooses whole rows.
formula("SELECT", "value value value", function(_, condition, a, b)
  local shape = condition:sizes()
  for axis = #shape + 1, a:dim() do
    shape[axis] = 1
  end
  return registry.call("Where", {}, condition:reshape(shape), a, b)
end)

formula("CAST", "value", function(call, x)
  return registry.call("Cast", { to = values.code_of(call.type) }, x)
end)

formula("LEAKY_RELU", "tensor", function(call, x)
  return F.leaky_relu(x, call.alpha)
end, "alpha:f")

formula("GELU", "tensor", function(call, x)
  return F.gelu(x, { approximate = call.approximate ~= 0 and "tanh" or "none" })
end, "approximate:B")

formula("L2_NORMALIZATION", "tensor", function(_, x)
  return x / x:norm(2, -1, { keepdim = true }):clamp(1e-6)
end, "activation:b")

define("SOFTMAX", {
  signature = "tensor",
  options = "beta:f",
  exact = fixed_point.softmax,
  run = function(call, x)
    return (call.beta == 1 and x or x * call.beta):softmax(-1)
  end,
})

local REDUCTIONS = { MEAN = "Mean", SUM = "Sum", REDUCE_MAX = "Max", REDUCE_MIN = "Min", REDUCE_PROD = "Prod" }

for name, onnx_name in pairs(REDUCTIONS) do
  formula(name, "value integers", function(call, x, listed)
    local axes, is_listed = {}, {}
    for _, axis in ipairs(listed) do
      axis = values.axis(axis, x:dim())
      axes[#axes + 1], is_listed[axis] = not is_listed[axis] and axis or nil, true
    end
    return registry.call("Reduce" .. onnx_name, { keepdims = call.keep_dims, noop_with_empty_axes = 1 }, x, axes)
  end, "keep_dims:B")
end

for name, onnx_name in pairs { ARG_MAX = "ArgMax", ARG_MIN = "ArgMin" } do
  formula(name, "tensor integers", function(_, x, axes)
    return registry.call(onnx_name, { axis = axes[1], keepdims = 0 }, x)
  end)
end

formula("CUMSUM", "tensor integers", function(call, x, axes)
  return registry.call("CumSum", { exclusive = call.exclusive, reverse = call.reverse }, x, axes)
end, "exclusive:B reverse:B")
