-- What scikit-learn's converter puts around a network, and its linear models.
local check = require "ingot.check"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, supports = library.F, registry.supports
local INTEGERS, NUMBERS, STRINGS = registry.INTEGERS, registry.NUMBERS, registry.STRINGS

---@param name string
---@param ... any as for `registry.define`
local function define(name, ...)
  registry.define("ai.onnx.ml." .. name, ...)
end

---@param list number[]?
---@param absent number
---@return Tensor|number
local function floats(list, absent)
  return list and list[1] and F.tensor(list, { dtype = "float" }) or absent
end

define("Scaler", "tensor", { offset = NUMBERS, scale = NUMBERS }, function(node, x)
  return (x:float() - floats(node.offset, 0)) * floats(node.scale, 1)
end)

define("Normalizer", "tensor", { norm = "MAX" }, function(node, x)
  local order = registry.choose(node, "norm", { MAX = false, L1 = 1, L2 = 2 })
  local norm = order and x:norm(order, -1, { keepdim = true }) or x:float():amax(-1, { keepdim = true })
  return x / norm:masked_fill(norm:eq(0), 1)
end)

define("Binarizer", "tensor", { threshold = 0.0 }, function(node, x)
  return x:gt(node.threshold):to(x:dtype())
end)

local IMPUTER = {
  imputed_value_floats = NUMBERS,
  replaced_value_float = 0.0,
  imputed_value_int64s = INTEGERS,
  replaced_value_int64 = 0,
}

define("Imputer", "tensor", IMPUTER, function(node, x)
  local is_float = x:dtype() == "float"
  local missing = is_float and node.replaced_value_float or node.replaced_value_int64
  local fill =
    F.tensor(is_float and node.imputed_value_floats or node.imputed_value_int64s or {}, { dtype = x:dtype() })
  return F.where(missing ~= missing and x:isnan() or x:eq(missing), fill, x)
end)

define("ArrayFeatureExtractor", "value value", {}, function(_, x, indices)
  x = x:dim() == 1 and x:reshape { 1, x:numel() } or x
  return registry.call("Gather", { axis = -1 }, x, indices:reshape { indices:numel() })
end)

-- A map from labels to scores is given as the scores, in the order of the labels.
define("ZipMap", "value", { classlabels_int64s = INTEGERS, classlabels_strings = STRINGS }, function(_, scores)
  return scores
end)

---@param node Attributes
---@param x Tensor
---@return Tensor scores
local function linear(node, x)
  x = x:dim() == 1 and x:float():unsqueeze(0) or x:float()
  check.that(node.coefficients and #node.coefficients % x:size(1) == 0, "the coefficients do not fit the input")
  return F.linear(x, F.tensor(node.coefficients, { dtype = "float" }):reshape(-1, x:size(1)))
    + floats(node.intercepts, 0)
end

---@param node Attributes
---@param scores Tensor
---@return Tensor
local function transformed(node, scores)
  return registry.choose(
    node,
    "post_transform",
    { NONE = scores, LOGISTIC = scores:sigmoid(), SOFTMAX = scores:softmax(1) }
  )
end

define(
  "LinearRegressor",
  "tensor",
  { coefficients = NUMBERS, intercepts = NUMBERS, targets = 1, post_transform = "NONE" },
  function(node, x)
    return transformed(node, linear(node, x))
  end
)

local CLASSIFIER = {
  coefficients = NUMBERS,
  intercepts = NUMBERS,
  classlabels_ints = INTEGERS,
  multi_class = 0,
  post_transform = "NONE",
}

define("LinearClassifier", "tensor", CLASSIFIER, function(node, x)
  local scores, labels = linear(node, x), node.classlabels_ints or {}
  supports(#labels == scores:size(1), "a number of scores that is not that of the labels")
  return values.tensor(values.known("int", { #labels }, labels)):index_select(0, scores:argmax(1)),
    transformed(node, scores)
end)
