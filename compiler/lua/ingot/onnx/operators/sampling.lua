-- Reading images at places that are known only when the model runs.
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"

local F, define, supports = library.F, registry.define, registry.supports

local SAMPLING =
  { linear = "bilinear", bilinear = "bilinear", nearest = "nearest", cubic = "bicubic", bicubic = "bicubic" }

for _, domain in ipairs { "", "com.microsoft." } do
  local attributes = { mode = "linear", padding_mode = "zeros", align_corners = 0 }
  define(domain .. "GridSample", "tensor tensor", attributes, function(node, x, grid)
    supports(x:dtype() == "float", "the type %s", x:dtype())
    return F.grid_sample(x, grid, registry.choose(node, "mode", SAMPLING), node.padding_mode, node.align_corners ~= 0)
  end)
end

define("AffineGrid", "tensor integers", { align_corners = 0 }, function(node, theta, size)
  return F.affine_grid(theta, size, node.align_corners ~= 0)
end)

local MOST_ROI_SAMPLES = 64

---How regions read one axis.
---@param node Attributes
---@param low Tensor [regions] in elements
---@param high Tensor
---@param bins integer
---@param extent integer
---@return Tensor indices [regions, bins, 2 * samples]
---@return Tensor weights the same
---@return Tensor samples [regions, 1, 1]: how many of them each bin takes
local function region_taps(node, low, high, bins, extent)
  local is_centred = node.coordinate_transformation_mode == "half_pixel"
  local length = (is_centred and high - low or (high - low):maximum(1)):reshape(-1, 1, 1)
  local most = node.sampling_ratio > 0 and node.sampling_ratio or -(-2 * extent // bins)
  supports(most <= MOST_ROI_SAMPLES, "more than %d samples across a bin", MOST_ROI_SAMPLES)
  local samples = node.sampling_ratio > 0 and F.full_like(length, most) or (length / bins):ceil():detach()
  samples = samples + core.checked(guard.indices(samples:gt(most):int()), 1)
  local steps = F.arange(bins):unsqueeze(1) + (F.arange(most) + 0.5) / samples:maximum(1)
  local places = (low:reshape(-1, 1, 1) - (is_centred and 0.5 or 0)) + steps * length / bins
  local is_read = places:ge(-1) & places:le(extent) & F.arange(most):lt(samples)
  places = places:where(is_read, 0):clamp(0, extent - 1)
  local below = places:floor():detach()
  local indices = F.cat({ below, (below + 1):minimum(extent - 1) }, 2):int()
  return indices, F.cat({ (1 - (places - below)):where(is_read, 0), (places - below):where(is_read, 0) }, 2), samples
end

local ROI = { mode = "avg", output_height = 1, output_width = 1, sampling_ratio = 0, spatial_scale = 1.0 }
ROI.coordinate_transformation_mode = registry.STRING

define("RoiAlign", "tensor tensor tensor", ROI, function(node, x, regions, images)
  check.that(
    x:dim() == 4 and regions:dim() == 2 and regions:size(1) == 4,
    "needs images, and four numbers for each region"
  )
  node.coordinate_transformation_mode = node.coordinate_transformation_mode or node.opset >= 16 and "half_pixel" or nil
  local left, top, right, bottom = (regions * node.spatial_scale):unbind(1)
  local _, channels, height, width = x:shape()
  local rows, row_weights, row_samples =
    region_taps(node, top, bottom, check.size(node.output_height, "output_height"), height)
  local columns, column_weights, column_samples =
    region_taps(node, left, right, check.size(node.output_width, "output_width"), width)
  local function down(y)
    return y:unsqueeze(2):unsqueeze(4)
  end
  local function across(y)
    return y:unsqueeze(1):unsqueeze(3)
  end
  images = core.checked(guard.indices(images), x:size(0)):reshape(-1, 1, 1)
  local places = down(images * height + rows) * width + across(columns)
  local taps = x:movedim(1, -1):reshape(-1, channels):index_select(0, places:flatten()):unflatten(0, places:sizes())
  taps = taps * (down(row_weights) * across(column_weights)):unsqueeze(-1)
  if registry.choose(node, "mode", { avg = true, max = false }) then
    return (taps:sum { 3, 4 } / (row_samples * column_samples):maximum(1):unsqueeze(-1)):movedim(-1, 1)
  end
  local function is_taken(weights, samples)
    return (F.arange(weights:size(2)) % (weights:size(2) // 2)):lt(samples)
  end
  local is_sample = down(is_taken(row_weights, row_samples)) & across(is_taken(column_weights, column_samples))
  local peaks = taps:where(is_sample:unsqueeze(-1), -math.huge):amax { 3, 4 }
  return peaks:masked_fill(peaks:eq(-math.huge), 0):movedim(-1, 1)
end)
