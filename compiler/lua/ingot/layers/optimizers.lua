-- The built-in optimizers.
local check = require "ingot.check"
local library = require "ingot.library"
local optimizer = require "ingot.optimizer"

---@class nn
local nn = library.nn

local F = library.F

---@class AdamOptions: OptimizerOptions
---@field lr? number
---@field betas? number[]
---@field eps? number
---@field weight_decay? number
---@field amsgrad? boolean
---@field moment_dtype? "float"|"bf16" how the moments are held between steps

---@param gradient Tensor
---@param weight Tensor
---@param weight_decay number
---@return Tensor
local function with_decay(gradient, weight, weight_decay)
  return weight_decay > 0 and gradient + weight * weight_decay or gradient
end

---An optimizer that the script defines.
---@param definition OptimizerDefinition
---@return Optimizer
function nn.optimizer(definition)
  return optimizer.new("optimizer", definition, { lr = check.NONE, state = {}, update = check.NONE }, function(options)
    return options
  end)
end

---@class SgdOptions: OptimizerOptions
---@field lr? number
---@field momentum? number
---@field dampening? number
---@field weight_decay? number
---@field nesterov? boolean

---@param options table<string, any>
---@return OptimizerDefinition
local function sgd(options)
  local momentum, dampening = options.momentum, options.dampening
  check.that(not options.nesterov or momentum > 0 and dampening == 0, "nesterov needs a momentum and no dampening")
  return {
    lr = options.lr,
    state = { momentum_buffer = momentum > 0 and 0 or nil },
    update = function(weight, gradient, state, step)
      gradient = with_decay(gradient, weight, options.weight_decay)
      if momentum > 0 then
        local damped = dampening > 0 and gradient * F.where(step.count:eq(1), 1, 1 - dampening) or gradient
        state.momentum_buffer = state.momentum_buffer * momentum + damped
        gradient = options.nesterov and gradient + state.momentum_buffer * momentum or state.momentum_buffer
      end
      return weight - step.lr * gradient
    end,
  }
end

---@param options? SgdOptions
---@return Optimizer
function nn.sgd(options)
  return optimizer.new(
    "sgd",
    options,
    { lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0, nesterov = false },
    sgd
  )
end

---1 - beta^count, without the cancellation.
---@param beta number
---@param count Tensor
---@return Tensor
local function bias_correction(beta, count)
  return -(count * math.log(beta)):expm1()
end

---@param betas any
---@return number, number
local function checked_betas(betas)
  check.that(#check.list(betas, "betas") == 2, "betas must be two numbers")
  local beta1, beta2 = check.number(betas[1], "betas", 0, 1), check.number(betas[2], "betas", 0, 1)
  check.that(beta1 < 1 and beta2 < 1, "betas must be below 1")
  return beta1, beta2
end

---@param kind "adam"|"adamw" AdamW shrinks the weight itself, where Adam adds its decay to the gradient
---@param options table<string, any>
---@return OptimizerDefinition
local function define_adam(kind, options)
  local beta1, beta2 = checked_betas(options.betas)
  local moment = { init = 0, dtype = check.choice(options.moment_dtype, "moment_dtype", { "float", "bf16" }) }
  return {
    lr = options.lr,
    state = { exp_avg = moment, exp_avg_sq = moment, max_exp_avg_sq = options.amsgrad and moment or nil },
    update = function(weight, gradient, state, step)
      local step_size = step.lr / bias_correction(beta1, step.count)
      local scale = bias_correction(beta2, step.count):rsqrt()
      if kind == "adam" then
        gradient = with_decay(gradient, weight, options.weight_decay)
      elseif options.weight_decay > 0 then
        weight = weight * (1 - step.lr * options.weight_decay)
      end
      state.exp_avg = state.exp_avg + (gradient - state.exp_avg) * (1 - beta1)
      state.exp_avg_sq = state.exp_avg_sq * beta2 + gradient * gradient * (1 - beta2)
      local square = state.exp_avg_sq
      if options.amsgrad then
        square = square:maximum(state.max_exp_avg_sq)
        state.max_exp_avg_sq = square
      end
      return weight - step_size * state.exp_avg / (square:sqrt() * scale + options.eps)
    end,
  }
end

---@param kind "adam"|"adamw"
---@param given? AdamOptions
---@return Optimizer
local function adam(kind, given)
  local defaults = {
    lr = 1e-3,
    betas = { 0.9, 0.999 },
    eps = 1e-8,
    weight_decay = kind == "adamw" and 1e-2 or 0,
    amsgrad = false,
    moment_dtype = "float",
  }
  return optimizer.new(kind, given, defaults, function(options)
    return define_adam(kind, options)
  end)
end

---@param options? AdamOptions
---@return Optimizer
function nn.adam(options)
  return adam("adam", options)
end

---@param options? AdamOptions
---@return Optimizer
function nn.adamw(options)
  return adam("adamw", options)
end

---@class SparseAdamOptions: OptimizerOptions
---@field lr? number
---@field betas? number[]
---@field eps? number

---Unlike Adam, it adds `eps` before the correction of the bias.
---@param options table<string, any>
---@return OptimizerDefinition
local function sparse_adam(options)
  local beta1, beta2 = checked_betas(options.betas)
  return {
    lr = options.lr,
    is_sparse = true,
    state = { exp_avg = 0, exp_avg_sq = 0 },
    update = function(weight, gradient, state, step)
      local step_size = step.lr * bias_correction(beta2, step.count):sqrt() / bias_correction(beta1, step.count)
      state.exp_avg = state.exp_avg + (gradient - state.exp_avg) * (1 - beta1)
      state.exp_avg_sq = state.exp_avg_sq + (gradient * gradient - state.exp_avg_sq) * (1 - beta2)
      return weight - step_size * state.exp_avg / (state.exp_avg_sq:sqrt() + options.eps)
    end,
  }
end

---Adam for embeddings, on only the rows that a step looks up.
---@param options? SparseAdamOptions
---@return Optimizer
function nn.sparse_adam(options)
  return optimizer.new("sparse_adam", options, { lr = 1e-3, betas = { 0.9, 0.999 }, eps = 1e-8 }, sparse_adam)
end

---@class RmspropOptions: OptimizerOptions
---@field lr? number
---@field alpha? number
---@field eps? number
---@field weight_decay? number
---@field momentum? number
---@field centered? boolean

---@param options table<string, any>
---@return OptimizerDefinition
local function rmsprop(options)
  local alpha, momentum = options.alpha, options.momentum
  return {
    lr = options.lr,
    state = { square_avg = 0, grad_avg = options.centered and 0 or nil, momentum_buffer = momentum > 0 and 0 or nil },
    update = function(weight, gradient, state, step)
      gradient = with_decay(gradient, weight, options.weight_decay)
      state.square_avg = state.square_avg * alpha + gradient * gradient * (1 - alpha)
      local spread = state.square_avg
      if options.centered then
        state.grad_avg = state.grad_avg + (gradient - state.grad_avg) * (1 - alpha)
        spread = spread - state.grad_avg * state.grad_avg
      end
      local change = gradient / (spread:sqrt() + options.eps)
      if momentum > 0 then
        change = state.momentum_buffer * momentum + change
        state.momentum_buffer = change
      end
      return weight - step.lr * change
    end,
  }
end

---@param options? RmspropOptions
---@return Optimizer
function nn.rmsprop(options)
  local defaults = { lr = 1e-2, alpha = 0.99, eps = 1e-8, weight_decay = 0, momentum = 0, centered = false }
  return optimizer.new("rmsprop", options, defaults, rmsprop)
end
