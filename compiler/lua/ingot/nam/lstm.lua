-- The LSTM of a .nam file. Each layer has one matrix for its input and its state, one bias, and a learned first state.
local module = require "ingot.module"
local recurrent = require "ingot.layers.recurrent"

local F = require("ingot.library").F

---@param reader NamReader
---@param inputs integer
---@param size integer
---@return Module
local function new_layer(reader, inputs, size)
  local joint, of_input, of_state = reader:numbers(4 * size, inputs + size), {}, {}
  for index, number in ipairs(joint) do
    table.insert((index - 1) % (inputs + size) < inputs and of_input or of_state, number)
  end
  local fields = { weight_ih = reader:tensor({ 4 * size, inputs }, of_input) }
  fields.weight_hh = reader:tensor({ 4 * size, size }, of_state)
  for _, name in ipairs { "bias", "initial_hidden", "initial_cell" } do
    fields[name] = reader:tensor { name == "bias" and 4 * size or size }
  end
  function fields.forward(self, x)
    local first = { self.initial_hidden:expand(x:size(1), size), self.initial_cell:expand(x:size(1), size) }
    local weights =
      { weight_ih = self.weight_ih, weight_hh = self.weight_hh, bias_ih = self.bias, bias_hh = F.zeros(4 * size) }
    return (select(2, recurrent.sweep(recurrent.cells.lstm, {}, weights, x, first, false)))
  end
  return module.new("lstm", fields)
end

---@param reader NamReader
---@param given any
---@return NamNet
return function(reader, given)
  local config = reader:object(given, "config", "input_size hidden_size num_layers in_channels out_channels")
  local channels, size = reader:size(config.input_size, "input_size"), reader:size(config.hidden_size, "hidden_size")
  if channels ~= (config.in_channels or 1) then
    reader:fail("input_size = %d is not supported: it must be the number of the sound's channels", channels)
  end
  local fields, outputs = { layers = {} }, reader:size(config.out_channels or 1, "out_channels")
  for index = 1, reader:size(config.num_layers, "num_layers") do
    fields.layers[index] = new_layer(reader, index == 1 and channels or size, size)
  end
  fields.head = { weight = reader:tensor { outputs, size } }
  fields.head.bias = reader:tensor { outputs }
  function fields.forward(self, x)
    x = x:permute(2, 0, 1)
    for _, layer in ipairs(self.layers) do
      x = layer(x)
    end
    return F.linear(x, self.head.weight, self.head.bias):permute(1, 2, 0)
  end
  return { layer = module.new("nam", fields), channels = channels, rate = 0 }
end
