-- Batch, layer, group and RMS normalisation.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"
local spatial = require "ingot.spatial"

---@class nn
local nn = library.nn
---@class F
local F = library.F

local KEEP = { keepdim = true }
local FLOAT_EPSILON = 2 ^ -23

---Scales to a root mean square of one over some axes.
---@param x Tensor
---@param axes integer[]
---@param eps number
---@return Tensor
local function unit_rms(x, axes, eps)
  local scale = ((x * x):mean(axes, KEEP) + eps):rsqrt()
  return core.custom(x * scale, { x, scale }, function(gradient, y, _, factor)
    return (gradient - y * (gradient * y):mean(axes, KEEP)) * factor
  end)
end

---Shifts and scales to a mean of zero and a variance of one over some axes.
---@param x Tensor
---@param axes integer[]
---@param eps number
---@return Tensor y
---@return Tensor mean
---@return Tensor variance
local function standardize(x, axes, eps)
  local mean = x:mean(axes, KEEP)
  local centered = x - mean
  local variance = (centered * centered):mean(axes, KEEP)
  local scale = (variance + eps):rsqrt()
  local result = core.custom(centered * scale, { x, scale }, function(gradient, y, _, factor)
    return (gradient - gradient:mean(axes, KEEP) - y * (gradient * y):mean(axes, KEEP)) * factor
  end)
  return result, mean, variance
end

---The axes from `first` to the last.
---@param x Tensor
---@param first integer
---@return integer[]
local function axes_from(x, first)
  local axes = {}
  for axis = first, x:dim() - 1 do
    table.insert(axes, axis)
  end
  return axes
end

---The last axes, which must have the given extents; by default the last one.
---@param x Tensor
---@param normalized_shape? integer|Shape
---@return integer[] axes
---@return Shape shape
local function last_axes(x, normalized_shape)
  local shape = check.shape(normalized_shape or x:size(-1))
  local first = x:dim() - #shape
  if first < 0 or not check.same_shape({ table.unpack(x:sizes(), first + 1) }, shape) then
    check.fail("normalized_shape is %s, but the input is %s", check.shape_text(shape), check.shape_text(x:sizes()))
  end
  return axes_from(x, first), shape
end

---@param x Tensor
---@param weight? Tensor
---@param bias? Tensor
---@return Tensor
local function affine(x, weight, bias)
  x = weight and x * weight or x
  return bias and x + bias or x
end

---As `affine`, with one weight and bias for each channel.
---@param x Tensor
---@param weight? Tensor
---@param bias? Tensor
---@return Tensor
local function channel_affine(x, weight, bias)
  return affine(x, weight and spatial.along(weight, x, 1), bias and spatial.along(bias, x, 1))
end

---@param x Tensor
---@return Tensor
local function with_channels(x)
  x = operand.tensor(x)
  check.that(x:dim() >= 2, "needs [batch, channels, ...], but got %s", check.shape_text(x:sizes()))
  return x
end

---Gives a layer's weight and bias, where it has them, their shape.
---@param layer Module
---@param shape Shape
---@return Parameter? weight
---@return Parameter? bias
local function materialize(layer, shape)
  return layer.weight and layer.weight:materialize(shape, 1), layer.bias and layer.bias:materialize(shape, 0)
end

---@param x Tensor
---@param ... any normalized_shape, weight, bias, eps
---@return Tensor
function F.layer_norm(x, ...)
  x = operand.tensor(x)
  local defaults = { normalized_shape = check.NONE, weight = check.NONE, bias = check.NONE, eps = 1e-5 }
  local options = keywords({ "normalized_shape", "weight", "bias", "eps" }, defaults, ...)
  local y = standardize(x, last_axes(x, options.normalized_shape), check.number(options.eps, "eps", 0))
  return affine(y, options.weight, options.bias)
end

---@param ... any normalized_shape, eps, elementwise_affine, bias
---@return Module
function nn.layer_norm(...)
  local defaults = { normalized_shape = check.NONE, eps = 1e-5, elementwise_affine = true, bias = true }
  local options = keywords({ "normalized_shape" }, defaults, ...)
  return module.new("layer_norm", {
    weight = options.elementwise_affine and parameter.new() or nil,
    bias = options.elementwise_affine and options.bias and parameter.new() or nil,
    forward = function(self, x)
      local _, shape = last_axes(operand.tensor(x), options.normalized_shape)
      local weight, bias = materialize(self, shape)
      return F.layer_norm(x, shape, weight, bias, options.eps)
    end,
  })
end

---@param x Tensor
---@param ... any normalized_shape, weight, eps
---@return Tensor
function F.rms_norm(x, ...)
  x = operand.tensor(x)
  local defaults = { normalized_shape = check.NONE, weight = check.NONE, eps = FLOAT_EPSILON }
  local options = keywords({ "normalized_shape", "weight", "eps" }, defaults, ...)
  local y = unit_rms(x, last_axes(x, options.normalized_shape), check.number(options.eps, "eps", 0))
  return affine(y, options.weight)
end

---@param ... any normalized_shape, eps, elementwise_affine
---@return Module
function nn.rms_norm(...)
  local defaults = { normalized_shape = check.NONE, eps = FLOAT_EPSILON, elementwise_affine = true }
  local options = keywords({ "normalized_shape" }, defaults, ...)
  return module.new("rms_norm", {
    weight = options.elementwise_affine and parameter.new() or nil,
    forward = function(self, x)
      local _, shape = last_axes(operand.tensor(x), options.normalized_shape)
      return F.rms_norm(x, shape, (materialize(self, shape)), options.eps)
    end,
  })
end

---@param x Tensor [batch, channels, ...]
---@param num_groups integer
---@param ... any weight, bias, eps
---@return Tensor
function F.group_norm(x, num_groups, ...)
  x, num_groups = with_channels(x), check.size(num_groups, "num_groups")
  local options = keywords({ "weight", "bias", "eps" }, { weight = check.NONE, bias = check.NONE, eps = 1e-5 }, ...)
  check.that(x:size(1) % num_groups == 0, "%d channels do not divide into %d groups", x:size(1), num_groups)
  local grouped = x:unflatten(1, { num_groups, -1 })
  local y = standardize(grouped, axes_from(grouped, 2), check.number(options.eps, "eps", 0))
  return channel_affine(y:flatten(1, 2), options.weight, options.bias)
end

---@param num_groups integer
---@param options? { eps?: number, affine?: boolean }
---@return Module
function nn.group_norm(num_groups, options)
  check.that(type(options) ~= "number", "takes only the number of groups: the channels are inferred")
  num_groups, options = check.size(num_groups, "num_groups"), check.options(options, { eps = 1e-5, affine = true })
  return module.new("group_norm", {
    weight = options.affine and parameter.new() or nil,
    bias = options.affine and parameter.new() or nil,
    forward = function(self, x)
      local weight, bias = materialize(self, { with_channels(x):size(1) })
      return F.group_norm(x, num_groups, weight, bias, options.eps)
    end,
  })
end

---With `training`, uses the batch's statistics and moves the running ones, which must then be buffers, toward them.
---@param x Tensor [batch, channels, ...]
---@param running_mean? Tensor|Parameter
---@param running_var? Tensor|Parameter
---@param ... any weight, bias, training, momentum, eps
---@return Tensor
function F.batch_norm(x, running_mean, running_var, ...)
  x = with_channels(x)
  local defaults = { weight = check.NONE, bias = check.NONE, training = false, momentum = 0.1, eps = 1e-5 }
  local options = keywords({ "weight", "bias", "training", "momentum", "eps" }, defaults, ...)
  local eps, momentum = check.number(options.eps, "eps", 0), check.number(options.momentum, "momentum", 0, 1)
  if not options.training then
    local mean, variance = operand.tensor(running_mean), operand.tensor(running_var)
    -- One multiply-add an element, which joins the kernel that made `x`.
    local scale = affine((variance + eps):rsqrt(), options.weight)
    return channel_affine(x, scale, affine(-mean, scale, options.bias))
  end
  local count = x:numel() // x:size(1)
  check.that(count > 1, "needs more than one value for each channel, but got %s", check.shape_text(x:sizes()))
  local y, mean, variance = standardize(x, { 0, table.unpack(axes_from(x, 2)) }, eps)
  if running_mean or running_var then
    check.that(parameter.is(running_mean) and parameter.is(running_var), "the running statistics must be buffers")
    ---@cast running_mean Parameter
    ---@cast running_var Parameter
    running_mean:update(running_mean * (1 - momentum) + mean:flatten() * momentum)
    running_var:update(running_var * (1 - momentum) + variance:flatten() * (momentum * count / (count - 1)))
  end
  return channel_affine(y, options.weight, options.bias)
end

---@param kind string
---@param ranks table<integer, boolean> those that it takes
---@param needs string how an error describes them
---@return fun(options?: { eps?: number, momentum?: number, affine?: boolean, track_running_stats?: boolean }): Module
local function batch_norm(kind, ranks, needs)
  return function(given)
    check.that(type(given) ~= "number", "takes no size: the channels are inferred")
    local options = check.options(given, { eps = 1e-5, momentum = 0.1, affine = true, track_running_stats = true })
    local tracks = options.track_running_stats or nil
    return module.new(kind, {
      weight = options.affine and parameter.new() or nil,
      bias = options.affine and parameter.new() or nil,
      running_mean = tracks and parameter.buffer(),
      running_var = tracks and parameter.buffer(),
      num_batches_tracked = tracks and parameter.buffer({}, 0, "int"),
      forward = function(self, x)
        x = operand.tensor(x)
        check.that(ranks[x:dim()], "needs %s, but got %s", needs, check.shape_text(x:sizes()))
        local weight, bias = materialize(self, { x:size(1) })
        local training = not tracks or scope.training()
        if tracks then
          self.running_mean:materialize({ x:size(1) }, 0)
          self.running_var:materialize({ x:size(1) }, 1)
          if training then
            self.num_batches_tracked:update(self.num_batches_tracked + 1)
          end
        end
        return F.batch_norm(
          x,
          self.running_mean,
          self.running_var,
          weight,
          bias,
          training,
          options.momentum,
          options.eps
        )
      end,
    })
  end
end

nn.batch_norm1d =
  batch_norm("batch_norm1d", { [2] = true, [3] = true }, "[batch, channels] or [batch, channels, length]")
nn.batch_norm2d = batch_norm("batch_norm2d", { [4] = true }, "[batch, channels, height, width]")

---Scales to a Euclidean length of one along an axis.
---@param x Tensor
---@param options? { dim?: integer, eps?: number }
---@return Tensor
function F.normalize(x, options)
  x, options = operand.tensor(x), check.options(options, { dim = 1, eps = 1e-12 })
  return x * (x * x):sum(options.dim, KEEP):clamp(check.number(options.eps, "eps", 0) ^ 2):rsqrt()
end

---Divides by a power of the mean square of `size` neighbouring channels.
---@param x Tensor [batch, channels, ...]
---@param size integer
---@param ... any alpha, beta, k
---@return Tensor
function F.local_response_norm(x, size, ...)
  local options = keywords({ "alpha", "beta", "k" }, { alpha = 1e-4, beta = 0.75, k = 1.0 }, ...)
  x, size = with_channels(x), check.size(size, "size")
  local near = core.window(core.pad(x:square(), 1, size // 2, (size - 1) // 2, 1, 0), 1, size, 1, 1)
  local base = near:mean(-1) * check.number(options.alpha, "alpha") + check.number(options.k, "k")
  if check.number(options.beta, "beta") == 0.75 then -- far quicker than a power
    return x * base:rsqrt() * base:rsqrt():sqrt()
  end
  return x * (base:log() * -options.beta):exp()
end
