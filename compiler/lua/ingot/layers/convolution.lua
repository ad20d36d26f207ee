-- Convolutions and their transposes, over one to three spatial axes.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local spatial = require "ingot.spatial"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@class ConvolutionOptions
---@field stride? integer|integer[]
---@field padding? integer|integer[]|"valid"|"same"|"causal"
---@field output_padding? integer|integer[] transposed forms only
---@field dilation? integer|integer[]
---@field groups? integer
---@field bias? boolean|Tensor whether a layer has one; for a function, the bias itself
---@field padding_mode? "zeros"|"reflect"|"replicate"|"circular" plain forms only

---The letters of a contraction's axes: of the batch, the positions and the kernel.
---@param x Tensor
---@param rank integer
---@return string batch
---@return string positions
---@return string kernel
local function letters(x, rank)
  return x:dim() == rank + 2 and "n" or "", ("hwd"):sub(1, rank), ("ijk"):sub(1, rank)
end

---@param x Tensor
---@param channel integer the axis
---@param slides Slide[] their padding is set to none
---@param mode string
---@return Tensor
local function pad_apart(x, channel, slides, mode)
  local amounts = {}
  for index = x:dim() - channel - 1, 1, -1 do
    table.insert(amounts, slides[index].before)
    table.insert(amounts, slides[index].after)
    slides[index].before, slides[index].after = 0, 0
  end
  return F.pad(x, amounts, { mode = mode })
end

---@param x Tensor [batch, in, ...]
---@param channel integer the axis
---@param weight Tensor [out, in / groups, ...]
---@param slides Slide[]
---@param options ConvolutionOptions
---@return Tensor
local function convolve(x, channel, weight, slides, options)
  local groups, n, at, kernel =
    options.groups, --[[@as integer]]
    letters(x, #slides)
  if (options.padding_mode or "zeros") ~= "zeros" then
    x = pad_apart(x, channel, slides, options.padding_mode)
  end
  if groups == 1 then
    return core.contract(
      spatial.windows(x, slides, 0),
      n .. "c" .. at .. kernel,
      weight,
      "oc" .. kernel,
      n .. "o" .. at
    )
  elseif groups == x:size(channel) and groups == weight:size(0) then
    local filters = weight:squeeze(1)
    return core.contract(
      spatial.windows(x, slides, 0),
      n .. "c" .. at .. kernel,
      filters,
      "c" .. kernel,
      n .. "c" .. at
    )
  end
  local windows, filters =
    spatial.windows(x:unflatten(channel, { groups, -1 }), slides, 0), weight:unflatten(0, { groups, -1 })
  local y = core.contract(windows, n .. "gc" .. at .. kernel, filters, "goc" .. kernel, n .. "go" .. at)
  return y:flatten(channel, channel + 1)
end

---Each input element adds a copy of the kernel to the output.
---@param x Tensor [batch, in, ...]
---@param channel integer the axis
---@param weight Tensor [in, out / groups, ...]
---@param slides Slide[]
---@param options ConvolutionOptions
---@return Tensor
local function convolve_transposed(x, channel, weight, slides, options)
  local groups, n, at, kernel =
    options.groups, --[[@as integer]]
    letters(x, #slides)
  local extra, g = spatial.each(options.output_padding, "output_padding", #slides, 0), groups > 1 and "g" or ""
  if groups > 1 then
    x, weight = x:unflatten(channel, { groups, -1 }), weight:unflatten(0, { groups, -1 })
  end
  local y = core.contract(x, n .. g .. "c" .. at, weight, g .. "co" .. kernel, n .. g .. "o" .. at .. kernel)
  local extents = {}
  for index, slide in ipairs(slides) do
    local extent = (x:size(channel + #g + index) - 1) * slide.stride + spatial.span(slide)
    check.that(
      extra[index] < math.max(slide.stride, slide.dilation),
      "output_padding must be below the stride or the dilation"
    )
    check.that(extent + extra[index] > 2 * slide.before, "a padding of %d leaves no output", slide.before)
    extents[index] = extent + extra[index] - slide.before - slide.after
  end
  y = spatial.fold(y, slides, extents)
  return groups > 1 and y:flatten(channel, channel + 1) or y
end

---@param rank integer
---@param transposed boolean
---@param x Tensor
---@param weight Tensor
---@param bias Tensor?
---@param options ConvolutionOptions
---@return Tensor
local function apply(rank, transposed, x, weight, bias, options)
  local input, channel = spatial.input(x, rank)
  local groups = check.size(options.groups, "groups")
  weight = operand.tensor(weight)
  local fits = weight:dim() == rank + 2 and weight:size(0) % groups == 0
  if not fits or input:size(channel) ~= (transposed and weight:size(0) or weight:size(1) * groups) then
    local shapes = check.shape_text(weight:sizes()) .. " to " .. check.shape_text(input:sizes())
    check.fail("cannot apply a weight %s with groups = %d", shapes, groups)
  end
  check.that(not transposed or type(options.padding) ~= "string", "padding must be a number or a list")
  local slides = spatial.slides(rank, { table.unpack(weight:sizes(), 3) }, options --[[@as table]])
  local y = (transposed and convolve_transposed or convolve)(input, channel, weight, slides, options)
  if bias and not check.same_shape(operand.tensor(bias):sizes(), { y:size(channel) }) then
    check.fail("the bias is %s, but there are %d output channels", check.shape_text(bias:sizes()), y:size(channel))
  end
  return bias and y + spatial.along(bias, y, channel) or y
end

---@param transposed boolean
---@param bias any
---@return table<string, any>
local function defaults(transposed, bias)
  local common = { stride = 1, padding = 0, dilation = 1, groups = 1, bias = bias }
  if transposed then
    common.output_padding = 0
  else
    common.padding_mode = "zeros"
  end
  return common
end

---@param rank integer
---@param transposed boolean
---@return fun(x: Tensor, weight: Tensor, bias?: Tensor|ConvolutionOptions, options?: ConvolutionOptions): Tensor
local function functional(rank, transposed)
  return function(x, weight, ...)
    local options = keywords({ "bias", "stride", "padding" }, defaults(transposed, check.NONE), ...)
    return apply(rank, transposed, x, weight, options.bias, options)
  end
end

---@param kind string
---@param rank integer
---@param transposed boolean
---@return fun(out_channels: integer, kernel_size: integer|integer[], options?: ConvolutionOptions): Module
local function layer(kind, rank, transposed)
  return function(out_channels, kernel_size, options)
    check.that(
      type(options) ~= "number",
      "takes the output channels and the kernel size: the input channels are inferred"
    )
    options = check.options(options, defaults(transposed, true))
    out_channels = check.size(out_channels, "out_channels")
    local kernel, groups = spatial.each(kernel_size, "kernel_size", rank, 1), check.size(options.groups, "groups")
    check.that(out_channels % groups == 0, "%d output channels do not divide into %d groups", out_channels, groups)
    check.choice(options.padding_mode or "zeros", "padding_mode", { "zeros", "reflect", "replicate", "circular" })
    return module.new(kind, {
      weight = parameter.new(),
      bias = options.bias and parameter.new() or nil,
      forward = function(self, x)
        local input, channel = spatial.input(x, rank)
        local in_channels = input:size(channel)
        check.that(in_channels % groups == 0, "%d input channels do not divide into %d groups", in_channels, groups)
        local first, second = out_channels, in_channels
        if transposed then
          first, second = second, first
        end
        local bound = (second // groups * kernel[1] * (kernel[2] or 1) * (kernel[3] or 1)) ^ -0.5
        self.weight:materialize({ first, second // groups, table.unpack(kernel) }, nn.init.uniform(-bound, bound))
        if self.bias then
          self.bias:materialize({ out_channels }, nn.init.uniform(-bound, bound))
        end
        return apply(rank, transposed, input, self.weight, self.bias, options)
      end,
    })
  end
end

F.conv1d = functional(1, false)
F.conv2d = functional(2, false)
F.conv3d = functional(3, false)
F.conv_transpose1d = functional(1, true)
F.conv_transpose2d = functional(2, true)
F.conv_transpose3d = functional(3, true)

nn.conv1d = layer("conv1d", 1, false)
nn.conv2d = layer("conv2d", 2, false)
nn.conv3d = layer("conv3d", 3, false)
nn.conv_transpose1d = layer("conv_transpose1d", 1, true)
nn.conv_transpose2d = layer("conv_transpose2d", 2, true)
nn.conv_transpose3d = layer("conv_transpose3d", 3, true)
