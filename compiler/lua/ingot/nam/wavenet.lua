-- The WaveNet of a .nam file: arrays of dilated layers, each of which adds to a residual path and to a head.
local check = require "ingot.check"
local module = require "ingot.module"
local parameter = require "ingot.parameter"

local F = require("ingot.library").F

local FILMS = "conv_pre_film conv_post_film input_mixin_pre_film input_mixin_post_film activation_pre_film "
  .. "activation_post_film layer1x1_post_film head1x1_post_film"

local ARRAY_FIELDS = "input_size condition_size channels bottleneck kernel_size kernel_sizes dilations activation "
  .. "gated gating_mode secondary_activation head head_size head_bias head1x1 layer1x1 groups_input groups_input_mixin "
  .. "slimmable "
  .. FILMS

---@alias Activation fun(x: Tensor): Tensor

-- Each has the names of its numbers, and a function of those.
---@type table<string, { [1]: string, [2]: fun(x: Tensor, given: table<string, any>): Tensor }>
local ACTIVATIONS = {
  Tanh = {
    "",
    function(x)
      return x:tanh()
    end,
  },
  Sigmoid = {
    "",
    function(x)
      return x:sigmoid()
    end,
  },
  ReLU = {
    "",
    function(x)
      return x:relu()
    end,
  },
  SiLU = {
    "",
    function(x)
      return F.silu(x)
    end,
  },
  Hardswish = {
    "",
    function(x)
      return x * (x + 3):clamp(0, 6) / 6
    end,
  },
  Hardtanh = {
    "",
    function(x)
      return x:clamp(-1, 1)
    end,
  },
  Softsign = {
    "",
    function(x)
      return x / (x:abs() + 1)
    end,
  },
  LeakyReLU = {
    "negative_slope",
    function(x, given)
      return F.leaky_relu(x, given.negative_slope or 0.01)
    end,
  },
  PReLU = {
    "negative_slope negative_slopes",
    function(x, given)
      local slopes = given.negative_slope or given.negative_slopes and F.tensor(given.negative_slopes):unsqueeze(1)
      return x:where(x:gt(0), x * (slopes or 0.01))
    end,
  },
  LeakyHardtanh = {
    "min_val max_val min_slope max_slope",
    function(x, given)
      local inside = x:clamp(given.min_val or -1, given.max_val or 1)
      return inside + (x - inside) * F.where(x:lt(inside), given.min_slope or 0.01, given.max_slope or 0.01)
    end,
  },
}
ACTIVATIONS.LeakyHardTanh = ACTIVATIONS.LeakyHardtanh

---@param reader NamReader
---@param given any a name, or an object with a `type`
---@return Activation
local function activation(reader, given)
  given = check.is_plain(given) and given or { type = given }
  local known = ACTIVATIONS[given.type or false]
  if not known then
    reader:fail("the activation %s is not supported", check.show(given.type))
  end
  for key, value in pairs(reader:object(given, "the activation " .. given.type, "type " .. known[1])) do
    local numbers = key == "negative_slopes" and reader:list(value, key) or key ~= "type" and { value } or {}
    for _, number in ipairs(numbers) do
      reader:checked(check.number, number, key)
    end
  end
  return function(x)
    return known[2](x, given)
  end
end

---A causal convolution, with the next weights of the file.
---@param reader NamReader
---@param inputs integer
---@param outputs integer
---@param options { size?: integer, dilation?: integer, groups?: any, bias?: boolean }
---@return Module
local function convolution(reader, inputs, outputs, options)
  local groups = reader:size(options.groups or 1, "groups")
  if inputs % groups ~= 0 or outputs % groups ~= 0 then
    reader:fail("%d and %d channels do not divide into %d groups", inputs, outputs, groups)
  end
  local fields = { weight = reader:tensor { outputs, inputs // groups, options.size or 1 } }
  fields.bias = options.bias and reader:tensor { outputs } or nil
  function fields.forward(self, x)
    return F.conv1d(x, self.weight, self.bias, { padding = "causal", dilation = options.dilation, groups = groups })
  end
  return module.new("conv1d", fields)
end

---A field that is one value for all of an array's layers, or a list with one for each.
---@param value any
---@param index integer
---@return any
local function of_layer(value, index)
  if check.is_plain(value) and value.type == nil then
    return value[index]
  end
  return value
end

---@param reader NamReader
---@param config table<string, any>
---@param name "layer1x1"|"head1x1"
---@param by_default boolean
---@return table<string, any>? options if it is active
local function optional_1x1(reader, config, name, by_default)
  local options = reader:object(config[name] or { active = by_default }, name, "active groups out_channels")
  return reader:flag(options.active, name .. ".active") and options or nil
end

---@param reader NamReader
---@param config table<string, any> of the array, with its sizes checked
---@param index integer
---@return Module layer of the input and the condition, which gives the next input and its part of the head
---@return integer reach
local function new_layer(reader, config, index)
  local size = reader:size(of_layer(config.kernel_sizes or config.kernel_size, index), "the kernel size")
  local dilation, width = reader:size(config.dilations[index], "a dilation"), config.bottleneck
  local mode = of_layer(config.gating_mode or reader:flag(config.gated or false, "gated") and "gated" or "none", index)
  reader:checked(check.choice, mode, "gating_mode", { "none", "gated", "blended" })
  local first = activation(reader, of_layer(config.activation, index))
  local second = mode ~= "none"
    and activation(reader, config.gating_mode and of_layer(config.secondary_activation, index) or "Sigmoid")
  local wide, fields = second and 2 * width or width, {}
  local to_next, to_head =
    optional_1x1(reader, config, "layer1x1", true), optional_1x1(reader, config, "head1x1", false)
  fields.conv = convolution(
    reader,
    config.channels,
    wide,
    { size = size, dilation = dilation, groups = config.groups_input, bias = true }
  )
  fields.input_mixin = convolution(reader, config.condition_size, wide, { groups = config.groups_input_mixin })
  fields.layer1x1 = to_next and convolution(reader, width, config.channels, { groups = to_next.groups, bias = true })
  fields.head1x1 = to_head and convolution(reader, width, config.head_inputs, { groups = to_head.groups, bias = true })
  function fields.forward(self, x, condition)
    local z = self.conv(x) + self.input_mixin(condition)
    local own = z:narrow(1, 0, width)
    local y, gate = first(own), second and second(z:narrow(1, width, width))
    y = mode == "gated" and y * gate or mode == "blended" and y * gate + own * (1 - gate) or y
    return to_next and x + self.layer1x1(y) or x, to_head and self.head1x1(y) or y
  end
  return module.new("wavenet_layer", fields), dilation * (size - 1)
end

---What one array hands to the next.
---@class NamWidths
---@field input integer
---@field condition integer
---@field head? integer
---@field reach integer

---@param reader NamReader
---@param given any
---@param widths NamWidths
---@return table<string, any> config
local function array_config(reader, given, widths)
  local config = reader:object(given, "a layer array", ARRAY_FIELDS)
  for name in FILMS:gmatch "%S+" do
    if config[name] and reader:object(config[name], name, "active shift groups").active ~= false then
      reader:fail("%s is not supported", name)
    end
  end
  config.channels = reader:size(config.channels, "channels")
  config.bottleneck = reader:size(config.bottleneck or config.channels, "bottleneck")
  local to_head = optional_1x1(reader, config, "head1x1", false)
  config.head_inputs = to_head and reader:size(to_head.out_channels, "head1x1.out_channels") or config.bottleneck
  if config.input_size ~= widths.input or config.condition_size ~= widths.condition then
    reader:fail("a layer array must have input_size = %d and condition_size = %d", widths.input, widths.condition)
  elseif config.head_inputs ~= (widths.head or config.head_inputs) then
    reader:fail("a layer array's head takes %d channels, but the one before gives %d", config.head_inputs, widths.head)
  end
  config.condition_size = widths.condition
  return config
end

---@param reader NamReader
---@param given any
---@param widths NamWidths which it moves on
---@return Module array of the input, the condition and the head so far
local function new_array(reader, given, widths)
  local config = array_config(reader, given, widths)
  local fields = { rechannel = convolution(reader, widths.input, config.channels, {}), layers = {} }
  for index = 1, #reader:list(config.dilations, "dilations") do
    local layer, reach = new_layer(reader, config, index)
    fields.layers[index], widths.reach = layer, widths.reach + reach
  end
  local head = config.head or { out_channels = config.head_size, kernel_size = 1, bias = config.head_bias }
  local size = reader:size(
    reader:object(head, "a layer array's head", "out_channels kernel_size bias").kernel_size,
    "the head's kernel_size"
  )
  widths.input, widths.head, widths.reach =
    config.channels, reader:size(head.out_channels, "head_size"), widths.reach + size - 1
  fields.head =
    convolution(reader, config.head_inputs, widths.head, { size = size, bias = reader:flag(head.bias, "head_bias") })
  function fields.forward(self, x, condition, sum)
    x = self.rechannel(x)
    for _, layer in ipairs(self.layers) do
      local term
      x, term = layer(x, condition)
      sum = sum and sum + term or term
    end
    return x, self.head(sum)
  end
  return module.new("wavenet_array", fields)
end

---@param reader NamReader
---@param given any
---@param widths NamWidths
---@return Module[] convolutions each of which follows an activation
---@return Activation
local function new_head(reader, given, widths)
  local config = reader:object(given, "head", "in_channels channels out_channels kernel_sizes activation")
  local sizes, list, inputs = reader:list(config.kernel_sizes, "head.kernel_sizes"), {}, widths.head
  for index = 1, #sizes do
    local outputs = reader:size(index == #sizes and config.out_channels or config.channels, "the head's channels")
    local size = reader:size(sizes[index], "a kernel size")
    list[index] = convolution(reader, inputs --[[@as integer]], outputs, { size = size, bias = true })
    inputs, widths.reach = outputs, widths.reach + size - 1
  end
  return list, activation(reader, config.activation)
end

---@param reader NamReader
---@param given any
---@return NamNet
return function(reader, given)
  local config = reader:object(given, "config", "layers head head_scale in_channels")
  local channels = reader:size(config.in_channels or 1, "in_channels")
  local widths, fields = { input = channels, condition = channels, reach = 0 }, { arrays = {}, head = {} }
  for index = 1, #reader:list(config.layers, "layers") do
    fields.arrays[index] = new_array(reader, config.layers[index], widths)
  end
  local before_head
  if config.head ~= nil then
    fields.head, before_head = new_head(reader, config.head, widths)
  end
  fields.head_scale = reader:tensor({ 1 }, nil, parameter.buffer) -- players take this one, and not the config's
  function fields.forward(self, condition)
    local x, y = condition, nil
    for _, array in ipairs(self.arrays) do
      x, y = array(x, condition, y)
    end
    y = y * self.head_scale
    for _, layer in ipairs(self.head) do
      y = layer(before_head(y))
    end
    return y
  end
  return { layer = module.new("nam", fields), channels = channels, reach = widths.reach, rate = 0 }
end
