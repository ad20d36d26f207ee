-- Reductions over axes. Each takes an axis or a list of them (by default all), then options such as `keepdim`.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"

---@class Tensor
local Tensor = library.Tensor
local F = library.F

---@alias ReductionOptions { dim?: integer|integer[], keepdim?: boolean, correction?: number, p?: number }
---@alias ReductionArgument integer|integer[]|ReductionOptions

---@class Reduction
---@field axes integer[]
---@field count integer how many elements go into each result
---@field shape Shape of the result
---@field options table<string, any>

local PLAIN = { dim = check.NONE, keepdim = false }

---@param x Tensor
---@param options table<string, any>
---@return Reduction
local function plan(x, options)
  local from, chosen = x:sizes(), {}
  local axes = options.dim == nil and {} or check.axes(#from, options.dim)
  for _, axis in ipairs(axes) do
    chosen[axis] = true
  end
  local reduction = { axes = {}, count = 1, shape = {}, options = options }
  for position, extent in ipairs(from) do
    local reduced = #axes == 0 or chosen[position - 1]
    if reduced then
      reduction.axes[#reduction.axes + 1], reduction.count = position - 1, reduction.count * extent
    end
    if options.keepdim or not reduced then
      table.insert(reduction.shape, reduced and 1 or extent)
    end
  end
  return reduction
end

---Makes a method of a formula that keeps the reduced axes.
---@param formula fun(x: Tensor, axes: integer[], reduction: Reduction): Tensor
---@param defaults? table<string, any>
---@param positional? string[]
---@return fun(x: Tensor, ...: ReductionArgument): Tensor
local function reducer(formula, defaults, positional)
  return function(x, ...)
    local reduction = plan(x, keywords(positional or { "dim" }, defaults or PLAIN, ...))
    return core.reshape(formula(x, reduction.axes, reduction), reduction.shape)
  end
end

---@param x Tensor
---@return Tensor
local function numeric(x)
  return x:dtype() == "bool" and x:int() or x
end

---@param x Tensor
---@param axes integer[]
---@return Tensor
local function sum(x, axes)
  return core.reduce("sum", numeric(x), axes)
end

---@param x Tensor
---@param axes integer[]
---@return Tensor
local function amax(x, axes)
  return core.reduce("max", numeric(x), axes):to(x:dtype())
end

---Reverses the order of values. Plain negation would leave the least int where it is.
---@param x Tensor
---@return Tensor
local function mirrored(x)
  local dtype = x:dtype()
  return dtype == "float" and -x or dtype == "int" and -1 - x or x:logical_not()
end

---The sum of squares of `x * scale`. The scale is 1 unless the squares would leave the range of float32, and is
---otherwise a power of two, which loses no precision.
---@param x Tensor
---@param axes integer[]
---@return Tensor total
---@return Tensor scale
local function scaled_squares(x, axes)
  local peak = amax(x:detach():abs(), axes)
  local scale = F.where(peak:gt(2 ^ 40), 2 ^ -84, F.where(peak:lt(2 ^ -40) & peak:gt(0), 2 ^ 88, 1.0))
  return sum((x * scale):square(), axes), scale
end

---@param x Tensor
---@param axes integer[]
---@param reduction Reduction
---@return Tensor variance of `x * scale`
---@return Tensor scale
local function scaled_variance(x, axes, reduction)
  local correction = check.number(reduction.options.correction or reduction.options.unbiased and 1 or 0, "correction")
  local total, scale = scaled_squares(x - sum(x:float(), axes) / reduction.count, axes)
  return total / math.max(reduction.count - correction, 0), scale
end

---The square root, with PyTorch's gradient of zero where a deviation or a norm is zero.
---@param x Tensor
---@return Tensor
local function root(x)
  local is_zero = x:eq(0)
  return x:masked_fill(is_zero, 1):sqrt():masked_fill(is_zero, 0)
end

local SPREAD = { dim = check.NONE, keepdim = false, correction = check.NONE, unbiased = true }

Tensor.sum = reducer(sum)
Tensor.amax = reducer(amax)

-- Neighbours are multiplied in pairs until one is left. Nothing is divided, so zeros get the right gradient.
Tensor.prod = reducer(function(x, axes)
  x = numeric(x)
  for _, axis in ipairs(axes) do
    while x:size(axis) > 1 do
      local half = (x:size(axis) + 1) // 2
      x = core.pad(x, axis, 0, x:size(axis) % 2, 1, 1)
      x = core.slice(x, axis, 0, half, 2) * core.slice(x, axis, 1, half, 2)
    end
  end
  return x
end)

Tensor.var = reducer(function(x, axes, reduction)
  local variance, scale = scaled_variance(x, axes, reduction)
  return variance / scale / scale
end, SPREAD)

Tensor.mean = reducer(function(x, axes, reduction)
  return sum(x:float(), axes) / reduction.count
end)

Tensor.std = reducer(function(x, axes, reduction)
  local variance, scale = scaled_variance(x, axes, reduction)
  return root(variance) / scale
end, SPREAD)

Tensor.amin = reducer(function(x, axes)
  return mirrored(amax(mirrored(x), axes))
end)

Tensor.argmax = reducer(function(x, axes)
  return core.argmax(numeric(x), axes)
end)

Tensor.argmin = reducer(function(x, axes)
  return core.argmax(numeric(mirrored(x)), axes)
end)

Tensor.any = reducer(function(x, axes)
  return amax(x:bool(), axes)
end)

Tensor.all = reducer(function(x, axes)
  return amax(x:logical_not(), axes):logical_not()
end)

Tensor.logsumexp = reducer(function(x, axes)
  local peak = amax(x:float():detach(), axes)
  peak = peak:masked_fill(peak:isinf(), 0)
  return sum((x - peak):exp(), axes):log() + peak
end)

Tensor.norm = reducer(function(x, axes, reduction)
  local p = check.number(reduction.options.p, "p")
  check.that(p > 0, "p must be above 0, not %s", p)
  x = x:float()
  if p == 2 then
    local total, scale = scaled_squares(x, axes)
    return root(total) / scale
  elseif p == math.huge then
    return amax(x:abs(), axes)
  end
  -- Relative to the largest element, no power overflows, and those that vanish do not matter.
  local peak = amax(x:detach():abs(), axes)
  peak = peak:where(peak:gt(0) & peak:isfinite(), 1)
  local total = sum((x:abs() / peak) ^ p, axes)
  return (total:masked_fill(total:eq(0), 1) ^ (1 / p)):masked_fill(total:eq(0), 0) * peak
end, { p = 2, dim = check.NONE, keepdim = false }, { "p", "dim" })

---Of all elements; or along one axis, with the indices too, the first of a tie taking the gradient; or with another
---tensor, element by element.
---@param ... ReductionArgument|Tensor
---@return Tensor values
---@return Tensor? indices
function Tensor:max(...)
  if operand.is_tensor((...)) then
    return self:maximum(...)
  end
  local reduction = plan(self, keywords({ "dim" }, PLAIN, ...))
  if reduction.options.dim == nil then
    return self:amax(...)
  end
  check.integer(reduction.options.dim, "the axis")
  local values = core.max_first(numeric(self), reduction.axes):to(self:dtype())
  return core.reshape(values, reduction.shape), self:argmax(...)
end

---As `max`.
---@param ... ReductionArgument|Tensor
---@return Tensor values
---@return Tensor? indices
function Tensor:min(...)
  if operand.is_tensor((...)) then
    return self:minimum(...)
  end
  local values, indices = mirrored(self):max(...)
  return mirrored(values), indices
end

---@param x Tensor
---@param ... integer|{ dim: integer }
---@return integer
local function one_axis(x, ...)
  local axis = keywords({ "dim" }, { dim = check.NONE }, ...).dim
  check.that(axis ~= nil, "needs an axis, such as -1")
  return check.axis(axis, x:dim())
end

---@param x Tensor
---@param ... integer|{ dim: integer }
---@return Tensor shifted so that its maximum is 0, which changes neither a softmax nor its gradient
---@return integer[] axes
local function shifted(x, ...)
  local axis = one_axis(x, ...)
  local axes = x:dim() > 0 and { axis } or {}
  return x - amax(x:float():detach(), axes), axes
end

---@param ... integer|{ dim: integer }
---@return Tensor
function Tensor:softmax(...)
  local logits, axes = shifted(self, ...)
  local exponentials = logits:exp()
  local value = exponentials * sum(exponentials, axes):reciprocal()
  -- This rule needs only the result, so the backward pass keeps one tensor rather than two.
  return core.custom(value, { self:float() }, function(gradient, result)
    return result * (gradient - sum(gradient * result, axes))
  end)
end

---@param ... integer|{ dim: integer }
---@return Tensor
function Tensor:log_softmax(...)
  local logits, axes = shifted(self, ...)
  return logits - sum(logits:exp(), axes):log()
end

---Makes a method that gives the running results of an operation along an axis.
---@param operation "add"|"mul"
---@param neutral integer
---@return fun(x: Tensor, ...: integer|{ dim: integer }): Tensor
local function cumulative(operation, neutral)
  return function(x, ...)
    local axis = one_axis(x, ...)
    x = numeric(x)
    if x:dim() == 0 then
      return x
    end
    local _, results = F.scan(function(total, item)
      total = core.binary(operation, total, item)
      return total, total
    end, F.full_like(x:select(axis, 0), neutral), x, { dim = axis })
    return results
  end
end

Tensor.cumsum = cumulative("add", 0)
Tensor.cumprod = cumulative("mul", 1)

---@param ... integer|{ dim: integer }
---@return Tensor
function Tensor:logcumsumexp(...)
  local axis, x = one_axis(self, ...), self:float()
  if x:dim() == 0 then
    return x
  end
  local _, results = F.scan(function(total, item)
    total = F.stack({ total, item }):logsumexp(0)
    return total, total
  end, F.full_like(x:select(axis, 0), -math.huge), x, { dim = axis })
  return results
end
