-- Losses that compare two sounds.
local check = require "ingot.check"
local library = require "ingot.library"
local loss = require "ingot.loss"

---@class nn
local nn = library.nn
local F = library.F

---@param shape Shape with the batch
---@param dim integer? by default the last axis that is longer than 1
---@return integer
local function time_axis(shape, dim)
  local axis = check.axis(dim or -1, #shape)
  while not dim and axis > 1 and shape[axis + 1] == 1 do
    axis = axis - 1
  end
  check.that(axis > 0, "a sound needs an axis of time after that of the batch, but this is %s", check.shape_text(shape))
  return axis
end

---@param output Tensor
---@param target Tensor
---@param dim integer?
---@return Tensor output with time last
---@return Tensor target
local function time_last(output, target, dim)
  local given, needed = check.shape_text(target:sizes()), check.shape_text(output:sizes())
  check.that(given == needed, "the target is %s, but the output is %s", given, needed)
  local axis = time_axis(output:sizes(), dim)
  return output:movedim(axis, -1), target:float():movedim(axis, -1)
end

---A loss that leaves out the first steps of the output, in which the net warms up. The target is shorter by that much.
---@param steps integer
---@param inner Loss
---@param given? { dim?: integer }
---@return Loss
function nn.skip(steps, inner, given)
  local dim = check.options(given, { dim = check.NONE }).dim
  steps = check.integer(steps, "the steps to skip", 0)
  check.that(loss.is(inner), "takes the steps, and a loss such as nn.esr(); in a function of your own, use narrow")
  local function rest(shape)
    local axis = time_axis(shape, dim)
    check.that(shape[axis + 1] > steps, "skipping %d steps leaves none of %s", steps, check.shape_text(shape))
    return axis, shape[axis + 1] - steps
  end
  local function on_rest(compare)
    return compare
      and function(output, target)
        local axis, length = rest(output:sizes())
        local is_whole = target:dim() > axis and target:size(axis) == output:size(axis)
        return compare(output:narrow(axis, steps, length), is_whole and target:narrow(axis, steps, length) or target)
      end
  end
  return loss.new(inner.kind, {
    reduction = inner.reduction,
    terms = on_rest(inner.terms),
    metrics = on_rest(inner.metrics),
    target = function(row)
      local shape = { table.unpack(row) }
      local axis, length = rest { 1, table.unpack(row) }
      shape[axis] = length
      return inner.target and inner.target(shape) or { dtype = "float", shape = shape }
    end,
  })
end

---The error's energy over the target's. Both are summed over all the data before they are divided.
---@param given? { pre_emphasis?: number, eps?: number, dim?: integer }
---@return Loss
function nn.esr(given)
  local options = check.options(given, { pre_emphasis = 0, eps = 1e-10, dim = check.NONE })
  local share, eps = check.number(options.pre_emphasis, "pre_emphasis", 0, 1), check.number(options.eps, "eps", 0)
  local function emphasised(x)
    return share == 0 and x or x - share * F.pad(x, { 1, -1 })
  end
  return loss.new("esr", {
    terms = function(output, target)
      output, target = time_last(output, target, options.dim)
      return emphasised(output - target):square(), emphasised(target):square():sum() + eps * target:numel()
    end,
  })
end

---@class StftLossOptions
---@field fft_sizes? integer[]
---@field hop_sizes? integer[]
---@field win_lengths? integer[]
---@field eps? number
---@field dim? integer
---@field reduction? "mean"|"sum"|"none"

---Each channel's spectral convergence plus the mean distance of its log magnitudes, averaged over the resolutions.
---@param given? StftLossOptions
---@return Loss
function nn.stft_loss(given)
  local options = check.options(given, {
    fft_sizes = { 1024, 2048, 512 },
    hop_sizes = { 120, 240, 50 },
    win_lengths = { 600, 1200, 240 },
    eps = 1e-8,
    dim = check.NONE,
    reduction = "mean",
  })
  local sizes, eps = check.list(options.fft_sizes, "fft_sizes"), check.number(options.eps, "eps", 0)
  local hops, lengths = check.list(options.hop_sizes, "hop_sizes"), check.list(options.win_lengths, "win_lengths")
  local is_even = #sizes > 0 and #hops == #sizes and #lengths == #sizes
  check.that(is_even, "fft_sizes, hop_sizes and win_lengths need one number each for every resolution")
  local function magnitudes(x, index)
    local complaint = "a row of %d samples is too short for the %d in fft_sizes, which needs more than half as many"
    check.that(x:size(-1) > check.size(sizes[index], "each of fft_sizes") // 2, complaint, x:size(-1), sizes[index])
    local spectrum = F.stft(x, sizes[index], hops[index], lengths[index], F.hann_window(lengths[index]))
    return spectrum:transpose(-2, -3):square():sum(-1):clamp(eps):sqrt()
  end
  return loss.new("stft_loss", {
    reduction = options.reduction,
    terms = function(output, target)
      output, target = time_last(output, target, options.dim)
      local total
      for index = 1, #sizes do
        local actual, wanted, axes = magnitudes(output, index), magnitudes(target, index), { -2, -1 }
        local term = (actual - wanted):norm(2, axes) / wanted:norm(2, axes) + (actual / wanted):log():abs():mean(axes)
        total = total and total + term or term
      end
      return total / #sizes
    end,
  })
end
