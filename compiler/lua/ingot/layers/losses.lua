-- The built-in losses. Each is a loss object in nn and a function in F.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local loss = require "ingot.loss"
local operand = require "ingot.operand"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@class ClassOptions
---@field weight? number[]|Tensor one for each class
---@field ignore_index? integer
---@field label_smoothing? number `cross_entropy` only
---@field reduction? "mean"|"sum"|"none"

---@param output Tensor
---@param target Tensor
---@param shape Shape what the target's must be
local function check_target(output, target, shape)
  if not check.same_shape(target:sizes(), shape) then
    local given, needed = check.shape_text(target:sizes()), check.shape_text(shape)
    check.fail("the target is %s, but an output %s needs %s", given, check.shape_text(output:sizes()), needed)
  end
end

---@param value? number|number[]|Tensor
---@return Tensor?
local function weights_of(value)
  return value and (check.is_plain(value) and F.tensor(value) or operand.to(value --[[@as Tensor]])):float()
end

---A loss with a term for each element of the output.
---@param kind string
---@param defaults table<string, any> its options, beside `reduction`
---@param term fun(output: Tensor, target: Tensor, options: table<string, any>): Tensor
---@return fun(options?: table<string, any>): Loss
local function elementwise(kind, defaults, term)
  defaults.reduction = "mean"
  return function(given)
    local options = check.options(given, defaults)
    return loss.new(kind, {
      reduction = options.reduction,
      terms = function(output, target)
        check_target(output, target, output:sizes())
        local terms = term(output, target:float(), options)
        return options.weight and terms * weights_of(options.weight) or terms
      end,
    })
  end
end

---Quadratic up to `delta`, and linear beyond.
---@param difference Tensor
---@param delta number
---@return Tensor
local function huber(difference, delta)
  local size = difference:abs()
  local near = F.where(size:ge(delta), 0.0, difference) -- the square of an infinity would make its gradient NaN
  return F.where(size:ge(delta), (size - 0.5 * delta) * delta, near * near * 0.5)
end

nn.mse = elementwise("mse", {}, function(output, target)
  return (output - target):square()
end)

nn.l1 = elementwise("l1", {}, function(output, target)
  return (output - target):abs()
end)

nn.huber = elementwise("huber", { delta = 1 }, function(output, target, options)
  check.that(check.number(options.delta, "delta") > 0, "delta must be above 0")
  return huber(output - target, options.delta)
end)

nn.smooth_l1 = elementwise("smooth_l1", { beta = 1 }, function(output, target, options)
  local beta = check.number(options.beta, "beta", 0)
  return beta == 0 and (output - target):abs() or huber(output - target, beta) * (1 / beta)
end)

nn.bce_with_logits = elementwise(
  "bce_with_logits",
  { weight = check.NONE, pos_weight = check.NONE },
  function(logits, target, options)
    local surprise = F.softplus(-logits)
    if options.pos_weight then
      surprise = surprise * ((weights_of(options.pos_weight) - 1) * target + 1)
    end
    return (1 - target) * logits + surprise
  end
)

-- The bounds are PyTorch's, and keep a probability of exactly 0 or 1 finite.
nn.bce = elementwise("bce", { weight = check.NONE }, function(output, target)
  local value = (target - 1) * (-output):log1p():clamp(-100) - target * output:log():clamp(-100)
  return core.custom(value, { output, target }, function(gradient, _, p, t)
    return gradient * (p - t) / (p * (1 - p)):clamp(1e-12), gradient * ((-p):log1p() - p:log())
  end)
end)

---@param row Shape
---@return Field
local function labels_of(row)
  check.that(#row > 0, "the output needs an axis of classes after the batch axis")
  return { dtype = "int", shape = { table.unpack(row, 1, #row - 1) }, classes = row[#row] }
end

---@param output Tensor
---@param options ClassOptions
---@return Tensor?
local function class_weights(output, options)
  local weights = weights_of(options.weight)
  if weights and not check.same_shape(weights:sizes(), { output:size(-1) }) then
    check.fail("weight is %s, but there are %d classes", check.shape_text(weights:sizes()), output:size(-1))
  end
  return weights
end

---The terms of a loss on labels, and their total weight. A class's log-probability is its score less its row's offset.
---@param scores Tensor [..., classes]
---@param offsets Tensor|number [...]
---@param labels Tensor [...]
---@param options ClassOptions
---@return Tensor terms
---@return Tensor total
local function label_terms(scores, offsets, labels, options)
  check.that(labels:dtype() == "int", "the target must be class labels, as in nn.int {}")
  check_target(scores, labels, { table.unpack(scores:sizes(), 1, scores:dim() - 1) })
  local classes, weights, smoothing = scores:size(-1), class_weights(scores, options), options.label_smoothing or 0
  local counts = labels:ne(check.integer(options.ignore_index, "ignore_index"))
  local chosen = F.arange(classes):eq(core.checked(F.where(counts, labels, 0), classes):unsqueeze(-1))
  local weight = weights and F.where(chosen, weights, 0):sum(-1) or 1.0
  local terms = (offsets - F.where(chosen, scores, 0):sum(-1)) * weight
  if smoothing > 0 then
    local spread = ((operand.to(offsets):unsqueeze(-1) - scores) * (weights or 1)):mean(-1)
    terms = terms * (1 - smoothing) + spread * smoothing
  end
  return F.where(counts, terms, 0), F.where(counts, weight, 0):sum()
end

---Takes log-probabilities, with classes along the last axis.
---@param options? ClassOptions
---@return Loss
function nn.nll(options)
  options = check.options(options, { weight = check.NONE, ignore_index = -100, reduction = "mean" })
  return loss.new("nll", {
    reduction = options.reduction,
    target = labels_of,
    terms = function(output, labels)
      return label_terms(output, 0, labels, options)
    end,
  })
end

---Takes logits, with classes along the last axis, and labels or else a probability for each class.
---@param options? ClassOptions
---@return Loss
function nn.cross_entropy(options)
  options =
    check.options(options, { weight = check.NONE, ignore_index = -100, label_smoothing = 0, reduction = "mean" })
  local smoothing = check.number(options.label_smoothing, "label_smoothing", 0, 1)
  return loss.new("cross_entropy", {
    reduction = options.reduction,
    target = labels_of,
    terms = function(logits, target)
      if target:dtype() == "float" and target:dim() == logits:dim() then
        check_target(logits, target, logits:sizes())
        local chances = target * (1 - smoothing) + smoothing / logits:size(-1)
        return -(logits:log_softmax(-1) * chances * (class_weights(logits, options) or 1)):sum(-1)
      end
      local shifted = logits - logits:detach():amax(-1, { keepdim = true })
      return label_terms(shifted, shifted:exp():sum(-1):log(), target, options)
    end,
  })
end

---@param make fun(options?: table<string, any>): Loss
---@return fun(output: Tensor, target: Tensor, options?: table<string, any>): Tensor
local function functional(make)
  return function(output, target, options)
    return make(options)(output, target)
  end
end

F.mse_loss = functional(nn.mse)
F.l1_loss = functional(nn.l1)
F.huber_loss = functional(nn.huber)
F.smooth_l1_loss = functional(nn.smooth_l1)
F.binary_cross_entropy = functional(nn.bce)
F.binary_cross_entropy_with_logits = functional(nn.bce_with_logits)
F.nll_loss = functional(nn.nll)
F.cross_entropy = functional(nn.cross_entropy)
