-- Fourier transforms, windows and mel filters.
local check = require "ingot.check"
local core = require "ingot.core"
local fourier = require "ingot.fourier"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local define, supports = registry.define, registry.supports

local FLOAT, MOST_MEL_WEIGHTS = 1, 1 << 22

---@param x Tensor
---@param least integer of its axes
local function check_signal(x, least)
  local is_signal = x:dim() >= least and x:size(-1) <= 2
  check.that(is_signal, "a signal has a last axis of 1 or 2, but this is %s", check.shape_text(x:sizes()))
end

---@param node Attributes
---@param points integer
---@param sign integer
---@return Transform
local function transform(node, points, sign)
  return { points = points, sign = sign, count = node.onesided ~= 0 and points // 2 + 1 or points, parts = 2 }
end

define("DFT", "tensor integers? integers?", { axis = 1, inverse = 0, onesided = 0 }, function(node, x, length, axes)
  check_signal(x, 2)
  local axis = values.axis(axes and axes[1] or node.opset >= 20 and -2 or node.axis, x:dim())
  check.that(axis < x:dim() - 1, "the last axis holds the parts of a number, and cannot be transformed")
  local is_from_half = node.inverse ~= 0 and node.onesided ~= 0
  local points =
    check.size(length and length[1] or is_from_half and 2 * (x:size(axis) - 1) or x:size(axis), "dft_length")
  if node.inverse == 0 then
    return fourier.along(x, axis, transform(node, points, -1))
  end
  return (is_from_half and fourier.from_half(x, axis, points) or fourier.along(x, axis, transform(node, points, 1)))
    / points
end)

define("STFT", "tensor integers fixed? integers?", { onesided = 1 }, function(node, x, step, window, length)
  x = x:dim() == 2 and x:unsqueeze(-1) or x -- as PyTorch exports it
  check_signal(x, 3)
  window = window and values.tensor(window)
  local points = check.size(length and length[1] or window and window:size(0) or x:size(1), "frame_length")
  local frames = x:unfold(1, points, step[1])
  return fourier.along((window and frames * window or frames):transpose(-1, -2), 2, transform(node, points, -1))
end)

for name, weights in pairs { Hann = { 0.5, 0.5 }, Hamming = { 25 / 46, 21 / 46 }, Blackman = { 0.42, 0.5, 0.08 } } do
  local attributes = { periodic = 1, output_datatype = FLOAT }
  if name == "Hamming" then
    attributes.alpha, attributes.beta = 0.54, 0.46 -- from opset 29
  end
  define(name .. "Window", "integers", attributes, function(node, size)
    supports(node.output_datatype == FLOAT, "output_datatype = %d", node.output_datatype)
    local chosen = node.alpha and node.opset >= 29 and { node.alpha, node.beta } or weights
    return fourier.cosine_window(check.size(size[1], "size"), node.periodic ~= 0, chosen)
  end)
end

-- Unlike torchaudio's, these triangles have their corners on whole bins.
local MEL = "integers integers integers numbers numbers"
define("MelWeightMatrix", MEL, { output_datatype = FLOAT }, function(node, filters, length, rate, low, high)
  supports(node.output_datatype == FLOAT, "output_datatype = %d", node.output_datatype)
  local count, bins = check.size(filters[1], "num_mel_bins"), check.size(length[1], "dft_length") // 2 + 1
  check.that(count * bins <= MOST_MEL_WEIGHTS, "the filters have more than %d weights", MOST_MEL_WEIGHTS)
  local nyquist = check.size(rate[1], "sample_rate") / 2
  local first = math.log(1 + check.number(low[1], "lower_edge_hertz", 0, nyquist) / 700)
  local last = math.log(1 + check.number(high[1], "upper_edge_hertz", low[1], nyquist) / 700)
  local corners, list = {}, {}
  for index = 0, count + 1 do
    corners[index] = (length[1] + 1) * 700 * (math.exp(first + (last - first) * index / (count + 2)) - 1) // rate[1]
  end
  for bin = 0, bins - 1 do
    for filter = 1, count do
      local peak = corners[filter]
      local foot = corners[bin < peak and filter - 1 or filter + 1]
      list[#list + 1] = bin == peak and 1 or foot == peak and 0 or math.max(0, (bin - foot) / (peak - foot))
    end
  end
  return core.data("float", { bins, count }, list)
end)
