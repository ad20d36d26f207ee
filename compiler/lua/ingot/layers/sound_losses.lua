-- Losses that compare two sounds.
local check = require "ingot.check"
local library = require "ingot.library"
local loss = require "ingot.loss"

---@class nn
local nn = library.nn
local F = library.F

---@param output Tensor
---@param target Tensor
---@param dim integer? of time: by default the last that is longer than 1
---@return Tensor output with time last
---@return Tensor target
local function time_last(output, target, dim)
  local given, needed = check.shape_text(target:sizes()), check.shape_text(output:sizes())
  check.that(given == needed, "the target is %s, but the output is %s", given, needed)
  local axis = check.axis(dim or -1, output:dim())
  while not dim and axis > 1 and output:size(axis) == 1 do
    axis = axis - 1
  end
  check.that(axis > 0, "a sound needs an axis of time after that of the batch, but this is %s", needed)
  return output:movedim(axis, -1), target:float():movedim(axis, -1)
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
