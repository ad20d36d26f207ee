-- The built-in optimizers.
local check = require "ingot.check"
local library = require "ingot.library"
local optimizer = require "ingot.optimizer"

---@class nn
local nn = library.nn

---An optimizer that the script defines.
---@param definition OptimizerDefinition
---@return Optimizer
function nn.optimizer(definition)
  return optimizer.new("optimizer", definition)
end

---@param options? { lr?: number }
---@return Optimizer
function nn.sgd(options)
  options = check.options(options, { lr = 1e-3 })
  return optimizer.new("sgd", {
    lr = options.lr,
    update = function(weight, gradient, _, step)
      return weight - step.lr * gradient
    end,
  })
end

---1 - beta^count, without the cancellation.
---@param beta number
---@param count Tensor
---@return Tensor
local function bias_correction(beta, count)
  return -(count * math.log(beta)):expm1()
end

---@param options? { lr?: number, betas?: number[], eps?: number }
---@return Optimizer
function nn.adam(options)
  options = check.options(options, { lr = 1e-3, betas = { 0.9, 0.999 }, eps = 1e-8 })
  check.that(#check.list(options.betas, "betas") == 2, "betas must be two numbers")
  local beta1, beta2 = check.number(options.betas[1], "betas", 0, 1), check.number(options.betas[2], "betas", 0, 1)
  check.that(beta1 < 1 and beta2 < 1, "betas must be below 1")
  local eps = check.number(options.eps, "eps", 0)
  return optimizer.new("adam", {
    lr = options.lr,
    state = { exp_avg = 0, exp_avg_sq = 0 },
    update = function(weight, gradient, state, step)
      local step_size = step.lr / bias_correction(beta1, step.count)
      local scale = bias_correction(beta2, step.count):rsqrt()
      state.exp_avg = state.exp_avg + (gradient - state.exp_avg) * (1 - beta1)
      state.exp_avg_sq = state.exp_avg_sq * beta2 + gradient * gradient * (1 - beta2)
      return weight - step_size * state.exp_avg / (state.exp_avg_sq:sqrt() * scale + eps)
    end,
  })
end
