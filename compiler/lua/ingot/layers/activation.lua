-- Activation functions, and their layers.
local check = require "ingot.check"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local spatial = require "ingot.spatial"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@param x Tensor
---@param ... any negative_slope
---@return Tensor
function F.leaky_relu(x, ...)
  x = operand.tensor(x)
  local slope = keywords({ "negative_slope" }, { negative_slope = 0.01 }, ...).negative_slope
  return F.where(x:gt(0), x, x * check.number(slope, "negative_slope"))
end

---@param x Tensor [batch, channels, ...]
---@param weight Tensor one slope, or one for each channel
---@return Tensor
function F.prelu(x, weight)
  x, weight = operand.tensor(x), operand.tensor(weight)
  local count = weight:numel()
  if count > 1 and (x:dim() < 2 or x:size(1) ~= count) then
    check.fail("has %d slopes, one for each channel, but got %s", count, check.shape_text(x:sizes()))
  end
  return F.where(x:gt(0), x, x * (count == 1 and weight:reshape {} or spatial.along(weight, x, 1)))
end

---@param x Tensor
---@param ... any alpha
---@return Tensor
function F.elu(x, ...)
  x = operand.tensor(x)
  local alpha, positive = check.number(keywords({ "alpha" }, { alpha = 1 }, ...).alpha, "alpha"), x:gt(0)
  -- The inner `where` keeps an overflow in the unused branch out of the gradient.
  return F.where(positive, x, F.where(positive, 0, x):expm1() * alpha)
end

---@param x Tensor
---@return Tensor
function F.silu(x)
  x = operand.tensor(x)
  return x * x:sigmoid()
end

---@param x Tensor
---@param options? { approximate?: "none"|"tanh" }
---@return Tensor
function F.gelu(x, options)
  x, options = operand.tensor(x), check.options(options, { approximate = "none" })
  if check.choice(options.approximate, "approximate", { "none", "tanh" }) == "tanh" then
    -- (1 + tanh u) / 2 is sigmoid 2u, which does not cancel for a negative u.
    return x * ((x + x * x * x * 0.044715) * (2 * math.sqrt(2 / math.pi))):sigmoid()
  end
  return x * ((x * math.sqrt(0.5)):erf() * 0.5 + 0.5)
end

---@param x Tensor
---@param ... any beta, threshold
---@return Tensor
function F.softplus(x, ...)
  x = operand.tensor(x)
  local options = keywords({ "beta", "threshold" }, { beta = 1, threshold = 20 }, ...)
  check.that(check.number(options.beta, "beta") ~= 0, "beta must not be 0")
  local scaled = x * options.beta
  local linear = scaled:gt(check.number(options.threshold, "threshold"))
  return F.where(linear, x, F.where(linear, 0, scaled):exp():log1p() * (1 / options.beta))
end

---@param x Tensor
---@return Tensor
function F.logsigmoid(x)
  return -F.softplus(-operand.tensor(x))
end

---The layer that calls a function of `F`, or else the method, of this name.
---@param kind string
---@param name? string the function's, if it differs
---@return fun(): Module
local function plain(kind, name)
  return function()
    return module.stateless(kind, F[name or kind] or library.Tensor[kind])
  end
end

---The layer that passes its options on to the function of `F` of its name.
---@param kind string
---@param ... string the options
---@return fun(...: any): Module
local function configured(kind, ...)
  local order, known = { ... }, {}
  for _, key in ipairs(order) do
    known[key] = check.NONE
  end
  return function(...)
    local options = keywords(order, known, ...)
    return module.stateless(kind, function(x)
      return F[kind](x, options)
    end)
  end
end

---@param kind "softmax"|"log_softmax"
---@return fun(dim?: integer|{ dim: integer }): Module
local function along_axis(kind)
  return function(...)
    local dim = keywords({ "dim" }, { dim = -1 }, ...).dim
    return module.stateless(kind, function(x)
      return x[kind](x, dim)
    end)
  end
end

nn.relu = plain "relu"
nn.sigmoid = plain "sigmoid"
nn.tanh = plain "tanh"
nn.silu = plain "silu"
nn.log_sigmoid = plain("log_sigmoid", "logsigmoid")
nn.leaky_relu = configured("leaky_relu", "negative_slope")
nn.elu = configured("elu", "alpha")
nn.gelu = configured("gelu", "approximate")
nn.softplus = configured("softplus", "beta", "threshold")
nn.softmax = along_axis "softmax"
nn.log_softmax = along_axis "log_softmax"

---@param ... any num_parameters, init
---@return Module
function nn.prelu(...)
  local options = keywords({ "num_parameters", "init" }, { num_parameters = 1, init = 0.25 }, ...)
  return module.new("prelu", {
    weight = parameter.new(
      { check.size(options.num_parameters, "num_parameters") },
      check.number(options.init, "init")
    ),
    forward = function(self, x)
      return F.prelu(x, self.weight)
    end,
  })
end
