-- Spectra, as in torch.fft and torchaudio. A complex number is a last axis of 2.
local check = require "ingot.check"
local core = require "ingot.core"
local fourier = require "ingot.fourier"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local operand = require "ingot.operand"

---@class F
local F = library.F

local NONE = check.NONE
local MOST_MEL_WEIGHTS = 1 << 22

-- The power of the length that divides a forward transform. The inverse takes the rest.
local NORMS = { backward = 0, ortho = 0.5, forward = 1 }

---@alias FftOption integer|string|{ n?: integer, dim?: integer, norm?: "backward"|"ortho"|"forward" }

---@param rank integer
---@param ... FftOption
---@return integer? points
---@return integer axis
---@return number power
local function fft_options(rank, ...)
  local options = keywords({ "n", "dim", "norm" }, { n = NONE, dim = -1, norm = "backward" }, ...)
  local power = NORMS[check.choice(options.norm, "norm", { "backward", "ortho", "forward" })]
  check.that(rank > 0, "a transform needs an axis")
  return options.n and check.size(options.n, "n"), check.axis(options.dim, rank), power
end

---@param x Tensor
---@return Tensor
local function complex(x)
  x = operand.tensor(x)
  local is_complex = x:dim() > 1 and x:size(-1) == 2
  check.that(is_complex, "a spectrum has a last axis of 2, but this is %s", check.shape_text(x:sizes()))
  return x
end

---@param x Tensor
---@param ... FftOption
---@return Tensor
function F.rfft(x, ...)
  x = operand.tensor(x)
  local points, axis, power = fft_options(x:dim(), ...)
  points = points or x:size(axis)
  local how = { points = points, sign = -1, count = points // 2 + 1, parts = 2 }
  return fourier.along(x:unsqueeze(-1), axis, how) * points ^ -power
end

---@param x Tensor
---@param ... FftOption
---@return Tensor
function F.irfft(x, ...)
  x = complex(x)
  local points, axis, power = fft_options(x:dim() - 1, ...)
  points = points or check.size(2 * (x:size(axis) - 1), "n")
  return fourier.from_half(x, axis, points):squeeze(-1) * points ^ (power - 1)
end

---@param weights number[]
---@return fun(length: integer, ...: boolean|{ periodic?: boolean }): Tensor
local function window_of(weights)
  return function(length, ...)
    length = check.size(length, "the length")
    local is_periodic = keywords({ "periodic" }, { periodic = true }, ...).periodic
    return fourier.cosine_window(length, is_periodic, length > 1 and weights or { 1 })
  end
end

F.hann_window = window_of { 0.5, 0.5 }
F.hamming_window = window_of { 0.54, 0.46 }
F.blackman_window = window_of { 0.42, 0.5, 0.08 }

---@class FrameOptions
---@field hop_length? integer
---@field win_length? integer
---@field window? Tensor
---@field center? boolean
---@field normalized? boolean
---@field pad_mode? "constant"|"reflect"|"replicate"|"circular" `stft` only
---@field length? integer `istft` only

---@param points integer
---@param defaults table<string, any> beside those of both directions
---@param ... integer|Tensor|FrameOptions
---@return table<string, any> options with a window of `points`, and the `norm` of each frame's transform
local function frame_options(points, defaults, ...)
  defaults.hop_length, defaults.win_length, defaults.window = points // 4, points, NONE
  defaults.center, defaults.normalized = true, false
  local options = keywords({ "hop_length", "win_length", "window" }, defaults, ...)
  local length = check.integer(options.win_length, "win_length", 1, points)
  local window = options.window and operand.tensor(options.window):float() or F.ones(length)
  local shown = check.shape_text(window:sizes())
  check.that(check.same_shape(window:sizes(), { length }), "the window is %s, but win_length is %d", shown, length)
  options.hop_length = check.size(options.hop_length, "hop_length")
  options.window = core.pad(window, 0, (points - length) // 2, (points - length + 1) // 2, 1, 0)
  options.norm = options.normalized and "ortho" or "backward"
  return options
end

---@param x Tensor [..., samples]
---@param points integer
---@param ... integer|Tensor|FrameOptions
---@return Tensor # [..., bins, frames, 2]
function F.stft(x, points, ...)
  x, points = operand.tensor(x), check.size(points, "n_fft")
  local options = frame_options(points, { pad_mode = "reflect" }, ...)
  if options.center then
    x = F.pad(x, { points // 2, points // 2 }, options.pad_mode)
  end
  check.that(x:size(-1) >= points, "the signal has %d samples, which is less than n_fft, %d", x:size(-1), points)
  local frames = x:unfold(-1, points, options.hop_length) * options.window
  return F.rfft(frames, { norm = options.norm }):transpose(-2, -3)
end

---@param frames Tensor [..., frames, points]
---@param hop integer
---@return Tensor
local function overlap_add(frames, hop)
  return core.fold(frames, frames:dim() - 2, (frames:size(-2) - 1) * hop + frames:size(-1), hop, 1)
end

---@param x Tensor [..., bins, frames, 2]
---@param points integer
---@param ... integer|Tensor|FrameOptions
---@return Tensor # [..., samples]
function F.istft(x, points, ...)
  x, points = complex(x), check.size(points, "n_fft")
  local options, bins = frame_options(points, { length = NONE }, ...), points // 2 + 1
  local fits, shown = x:dim() > 2 and x:size(-3) == bins, check.shape_text(x:sizes())
  check.that(fits, "n_fft = %d needs a spectrum of [..., %d, frames, 2], not %s", points, bins, shown)
  local hop, window = check.integer(options.hop_length, "hop_length", 1, options.win_length), options.window
  local sum = overlap_add(F.irfft(x:transpose(-2, -3), points, { norm = options.norm }) * window, hop)
  local envelope = overlap_add(window:square():expand(x:size(-2), points), hop)
  local y = sum / F.where(envelope:gt(1e-11), envelope, math.huge)
  local margin = options.center and points // 2 or 0
  local length = check.size(options.length or y:size(-1) - 2 * margin, "length")
  return F.pad(y, { -margin, length + margin - y:size(-1) })
end

-- From hertz to mels, and back. Slaney's scale is linear below 1 kHz.
local SLANEY_STEP = math.log(6.4) / 27
local MEL_SCALES = {
  htk = {
    function(hertz)
      return math.log(1 + hertz / 700)
    end,
    function(mels)
      return 700 * (math.exp(mels) - 1)
    end,
  },
  slaney = {
    function(hertz)
      return hertz < 1000 and hertz * 0.015 or 15 + math.log(hertz / 1000) / SLANEY_STEP
    end,
    function(mels)
      return mels < 15 and mels / 0.015 or 1000 * math.exp((mels - 15) * SLANEY_STEP)
    end,
  },
}

---@param options table<string, any>
---@param bins integer
---@return Tensor # [n_mels, bins]
local function mel_filters(options, bins)
  local rate, count = check.size(options.sample_rate, "sample_rate"), check.size(options.n_mels, "n_mels")
  check.that(count * bins <= MOST_MEL_WEIGHTS, "the filters have more than %d weights", MOST_MEL_WEIGHTS)
  local low, high = check.number(options.f_min, "f_min", 0), check.number(options.f_max or rate // 2, "f_max")
  check.that(low < high, "f_min must be below f_max")
  local to_mels, to_hertz = table.unpack(MEL_SCALES[check.choice(options.mel_scale, "mel_scale", { "htk", "slaney" })])
  local has_unit_area = options.norm and check.choice(options.norm, "norm", { "slaney" })
  local corners, list = {}, {}
  for index = 0, count + 1 do
    corners[index] = to_hertz(to_mels(low) + (to_mels(high) - to_mels(low)) * index / (count + 1))
  end
  for filter = 1, count do
    local left, peak, right = corners[filter - 1], corners[filter], corners[filter + 1]
    for bin = 0, bins - 1 do
      local hertz = rate // 2 * bin / math.max(bins - 1, 1)
      local height = math.max(0, math.min((hertz - left) / (peak - left), (right - hertz) / (right - peak)))
      list[#list + 1] = has_unit_area and height * 2 / (right - left) or height
    end
  end
  return core.data("float", { count, bins }, list)
end

---@class MelOptions: FrameOptions
---@field sample_rate? integer
---@field n_fft? integer
---@field n_mels? integer
---@field f_min? number
---@field f_max? number
---@field power? number
---@field norm? "slaney"
---@field mel_scale? "htk"|"slaney"

---@param x Tensor [..., samples]
---@param given? MelOptions
---@return Tensor # [..., n_mels, frames]
function F.mel_spectrogram(x, given)
  local options = check.options(given, {
    sample_rate = 16000,
    n_fft = 400,
    win_length = NONE,
    hop_length = NONE,
    window = NONE,
    center = true,
    pad_mode = "reflect",
    power = 2,
    n_mels = 128,
    f_min = 0,
    f_max = NONE,
    norm = NONE,
    mel_scale = "htk",
  })
  local length = check.size(options.win_length or options.n_fft, "win_length")
  local spectrum = F.stft(x, options.n_fft, {
    win_length = length,
    hop_length = options.hop_length or length // 2,
    window = options.window or F.hann_window(length),
    center = options.center,
    pad_mode = options.pad_mode,
  })
  local power = check.number(options.power, "power", 0)
  local energies = power == 2 and spectrum:square():sum(-1) or spectrum:norm(2, -1) ^ power
  return mel_filters(options, energies:size(-2)):matmul(energies)
end
