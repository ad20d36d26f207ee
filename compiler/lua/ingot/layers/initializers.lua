-- nn.init: each function returns an initialiser, which makes a tensor from a shape.
local check = require "ingot.check"
local keywords = require "ingot.keywords"
local library = require "ingot.library"

---@class nn.init
local init = library.nn.init
local F = library.F

local GAINS = { linear = 1, conv1d = 1, conv2d = 1, sigmoid = 1, tanh = 5 / 3, relu = math.sqrt(2), selu = 3 / 4 }

---@param value number
---@return Initializer
function init.constant(value)
  check.number(value, "the value")
  return function(shape)
    return F.full(shape, value + 0.0)
  end
end

---@return Initializer
function init.zeros()
  return init.constant(0)
end

---@return Initializer
function init.ones()
  return init.constant(1)
end

---@return Initializer
function init.eye()
  return function(shape)
    check.that(#shape == 2, "nn.init.eye needs two axes, not %s", check.shape_text(shape))
    return F.eye(shape[1], shape[2])
  end
end

---@param ... any a, b: the bounds
---@return Initializer
function init.uniform(...)
  local options = keywords({ "a", "b" }, { a = 0, b = 1 }, ...)
  local a, b = check.number(options.a, "a"), check.number(options.b, "b", options.a)
  return function(shape)
    return F.rand(shape) * (b - a) + a
  end
end

---@param ... any mean, std
---@return Initializer
function init.normal(...)
  local options = keywords({ "mean", "std" }, { mean = 0, std = 1 }, ...)
  local mean, std = check.number(options.mean, "mean"), check.number(options.std, "std", 0)
  return function(shape)
    return F.randn(shape) * std + mean
  end
end

---A normal distribution cut off at `a` and `b`. Its cumulative distribution is inverted by bisection.
---@param ... any mean, std, a, b
---@return Initializer
function init.trunc_normal(...)
  local options = keywords({ "mean", "std", "a", "b" }, { mean = 0, std = 1, a = -2, b = 2 }, ...)
  local mean, unit = check.number(options.mean, "mean"), check.number(options.std, "std", 0) * math.sqrt(2)
  local a, b = check.number(options.a, "a"), check.number(options.b, "b", options.a)
  -- Beyond 4, erf is 1 in float32.
  local low, high = math.max((a - mean) / unit, -4), math.min((b - mean) / unit, 4)
  check.that(unit > 0 and low < high, "a and b leave nothing of the distribution")
  return function(shape)
    local least, most = F.full({}, low + 0.0):erf(), F.full({}, high + 0.0):erf()
    local goal = least + F.rand(shape) * (most - least)
    local found = F.scan(function(z, move)
      return z + F.where(z:erf():lt(goal), move, -move)
    end, F.full(shape, (low + high) / 2), (high - low) / 4 * 0.5 ^ F.arange(24))
    return (found * unit + mean):clamp(a, b)
  end
end

---The scale that keeps a signal's variance through a nonlinearity.
---@param nonlinearity string
---@param slope? number of a leaky_relu
---@return number
function init.calculate_gain(nonlinearity, slope)
  if nonlinearity == "leaky_relu" then
    return math.sqrt(2 / (1 + check.number(slope or 0.01, "the slope") ^ 2))
  end
  check.that(
    GAINS[nonlinearity],
    "unknown nonlinearity %s%s",
    check.show(nonlinearity),
    check.suggestion(nonlinearity, GAINS)
  )
  return GAINS[nonlinearity]
end

---@param shape Shape [out, in, ...]
---@return { fan_in: integer, fan_out: integer }
local function fans(shape)
  check.that(#shape >= 2, "this initialiser needs at least two axes, not %s", check.shape_text(shape))
  local field = 1
  for axis = 3, #shape do
    field = field * shape[axis]
  end
  return { fan_in = shape[2] * field, fan_out = shape[1] * field }
end

---@alias Draw fun(shape: Shape, std: number): Tensor

---@type Draw
local function uniform(shape, std)
  return (F.rand(shape) * 2 - 1) * (std * math.sqrt(3))
end

---@type Draw
local function normal(shape, std)
  return F.randn(shape) * std
end

---@param draw Draw
---@return fun(gain?: number|{ gain: number }): Initializer
local function xavier(draw)
  return function(...)
    local gain = check.number(keywords({ "gain" }, { gain = 1 }, ...).gain, "gain")
    return function(shape)
      local fan = fans(shape)
      return draw(shape, gain * math.sqrt(2 / (fan.fan_in + fan.fan_out)))
    end
  end
end

---@param draw Draw
---@return fun(options?: { a?: number, mode?: "fan_in"|"fan_out", nonlinearity?: string }): Initializer
local function kaiming(draw)
  return function(...)
    local options = keywords(
      { "a", "mode", "nonlinearity" },
      { a = 0, mode = "fan_in", nonlinearity = "leaky_relu" },
      ...
    )
    local gain, mode =
      init.calculate_gain(options.nonlinearity, options.a), check.choice(options.mode, "mode", { "fan_in", "fan_out" })
    return function(shape)
      return draw(shape, gain / math.sqrt(fans(shape)[mode]))
    end
  end
end

init.xavier_uniform, init.xavier_normal = xavier(uniform), xavier(normal)
init.kaiming_uniform, init.kaiming_normal = kaiming(uniform), kaiming(normal)

---Gram-Schmidt on random rows. Each is projected twice, because once leaves float32's error in it.
---@param count integer
---@param length integer at least `count`
---@return Tensor rows [count, length]
local function orthonormal_rows(count, length)
  local positions = F.arange(count)
  return (
    F.scan(function(basis, item)
      local row = item.row
      for _ = 1, 2 do
        row = row - basis:matmul(row):matmul(basis)
      end
      return F.where(positions:eq(item.position):unsqueeze(1), row * row:square():sum():rsqrt(), basis)
    end, F.zeros(count, length), { row = F.randn(count, length), position = positions })
  )
end

---Orthonormal rows, or columns if there are fewer of those. Axes after the first count as one.
---@param ... any gain
---@return Initializer
function init.orthogonal(...)
  local gain = check.number(keywords({ "gain" }, { gain = 1 }, ...).gain, "gain")
  return function(shape)
    local rows, columns = shape[1], fans(shape).fan_in
    local matrix = rows <= columns and orthonormal_rows(rows, columns)
      or orthonormal_rows(columns, rows):transpose(0, 1)
    return matrix:reshape(shape) * gain
  end
end
