-- Products, convolution, pooling and resizing. Images have their channels last.
local builtin = require "ingot.tflite.builtin"
local check = require "ingot.check"
local core = require "ingot.core"
local fixed_point = require "ingot.tflite.fixed_point"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local spatial = require "ingot.spatial"
local values = require "ingot.onnx.values"

local F, define = library.F, builtin.define

local PADDINGS = { [0] = "SAME_UPPER", "VALID" }
local STRIDES = "padding:b stride_w:i4 stride_h:i4 "

define("FULLY_CONNECTED", {
  signature = "tensor weight weight?",
  options = "activation:b weights_format:b keep_dims:B",
  bias = 3,
  rounding = "away",
  run = function(call, x, weight, bias)
    registry.choose(call, "weights_format", { [0] = true })
    return F.linear(call.keep_dims ~= 0 and x or x:reshape(-1, weight:size(-1)), weight, bias)
  end,
})

define("BATCH_MATMUL", {
  signature = "weight weight",
  options = "transposes_a:B transposes_b:B",
  run = function(call, a, b)
    a = call.transposes_a ~= 0 and a:transpose(-1, -2) or a
    return a:matmul(call.transposes_b ~= 0 and b:transpose(-1, -2) or b)
  end,
})

---@param x Tensor
---@return Tensor
local function channels_first(x)
  check.that(x:dim() == 4, "needs four axes, but got %s", check.shape_text(x:sizes()))
  return x:permute(0, 3, 1, 2)
end

---Runs one of ONNX's operators with a kernel.
---@param name string
---@param call TfliteCall
---@param attributes Attributes beside those of every such operator
---@param x Tensor
---@param ... any
---@return Tensor
local function slide(name, call, attributes, x, ...)
  attributes.auto_pad, attributes.strides = registry.choose(call, "padding", PADDINGS), { call.stride_h, call.stride_w }
  attributes.dilations = call.dilation_h and { call.dilation_h, call.dilation_w }
  attributes.kernel_shape = call.filter_h and { call.filter_h, call.filter_w }
  return registry.call(name, attributes, channels_first(x), ...):permute(0, 2, 3, 1)
end

define("CONV_2D", {
  signature = "tensor weight weight?",
  options = STRIDES .. "activation:b dilation_w:i4=1 dilation_h:i4=1",
  bias = 3,
  run = function(call, x, weight, bias)
    return slide("Conv", call, { group = x:size(-1) // weight:size(-1) }, x, channels_first(weight), bias)
  end,
})

define("DEPTHWISE_CONV_2D", {
  signature = "tensor weight weight?",
  options = STRIDES .. "multiplier:i4 activation:b dilation_w:i4=1 dilation_h:i4=1",
  bias = 3,
  run = function(call, x, weight, bias)
    return slide("Conv", call, { group = x:size(-1) }, x, channels_first(weight):transpose(0, 1), bias)
  end,
})

define("TRANSPOSE_CONV", {
  signature = "integers weight tensor weight?",
  options = STRIDES .. "activation:b",
  run = function(call, shape, weight, x, bias)
    check.that(#shape == 4, "the output's shape needs four extents, not %d", #shape)
    return slide(
      "ConvTranspose",
      call,
      { output_shape = { shape[2], shape[3] } },
      x,
      channels_first(weight):transpose(0, 1),
      bias
    )
  end,
})

local POOL = STRIDES .. "filter_w:i4 filter_h:i4 activation:b"

define("MAX_POOL_2D", {
  signature = "tensor",
  options = POOL,
  run = function(call, x)
    return slide("MaxPool", call, {}, x)
  end,
})

---@param call TfliteCall
---@param x Tensor of ints
---@return Tensor sums
---@return Tensor counts of the elements that are not padding
local function window_sums(call, x)
  local is_same = registry.choose(call, "padding", PADDINGS) ~= "VALID"
  local slides = spatial.slides(
    2,
    { call.filter_h, call.filter_w },
    { stride = { call.stride_h, call.stride_w }, padding = 0 }
  )
  x = channels_first(x)
  for index, each in ipairs(is_same and slides or {}) do
    local total = math.max(each.size - 1 - (x:size(index + 1) - 1) % each.stride, 0)
    each.before, each.after = total // 2, total - total // 2
  end
  local sums = core.reduce("sum", spatial.windows(x, slides, 0), { 4, 5 }):flatten(3)
  local counts = values.known("int", {}, { 1 }) --[[@as Value]]
  for index, each in ipairs(slides) do
    local along = values.generate("int", { registry.listed(sums:size(index + 1)) }, function(window)
      local start = window * each.stride - each.before
      return math.min(start + each.size, x:size(index + 1)) - math.max(start, 0)
    end)
    counts =
      registry.call("Mul", {}, counts, along:reshape(index == 1 and { along:numel(), 1, 1 } or { along:numel(), 1 }))
  end
  return sums:permute(0, 2, 3, 1), values.tensor(counts)
end

define("AVERAGE_POOL_2D", {
  signature = "tensor",
  options = POOL,
  exact = function(call, x)
    return fixed_point.average(call, function()
      return window_sums(call, x)
    end)
  end,
  run = function(call, x)
    return slide("AveragePool", call, {}, x)
  end,
})

---@param call TfliteCall
---@param attributes Attributes
---@param x Tensor
---@param sizes integer[]
---@return Tensor
local function resize(call, attributes, x, sizes)
  local centred = attributes.mode == "linear" and "half_pixel" or "tf_half_pixel_for_nn"
  attributes.axes = { 1, 2 }
  attributes.coordinate_transformation_mode = call.align_corners ~= 0 and "align_corners"
    or call.half_pixel ~= 0 and centred
    or "asymmetric"
  return registry.call("Resize", attributes, x, nil, nil, sizes)
end

define("RESIZE_BILINEAR", {
  signature = "tensor integers",
  options = "height:i4 width:i4 align_corners:B half_pixel:B",
  exact = fixed_point.bilinear,
  run = function(call, ...)
    return resize(call, { mode = "linear" }, ...)
  end,
})

define("RESIZE_NEAREST_NEIGHBOR", {
  signature = "tensor integers",
  options = "align_corners:B half_pixel:B",
  moves = true,
  run = function(call, ...)
    return resize(call, { nearest_mode = call.align_corners ~= 0 and "round_prefer_ceil" or "floor" }, ...)
  end,
})

for name, onnx_name in pairs { DEPTH_TO_SPACE = "DepthToSpace", SPACE_TO_DEPTH = "SpaceToDepth" } do
  define(name, {
    signature = "tensor",
    options = "block:i4",
    moves = true,
    run = function(call, x)
      return registry.call(onnx_name, { blocksize = call.block }, channels_first(x)):permute(0, 2, 3, 1)
    end,
  })
end
