-- RNN, LSTM and GRU, on the library's cells. ONNX's order of gates is a way of reading the weights, not a copy.
local check = require "ingot.check"
local library = require "ingot.library"
local recurrent = require "ingot.layers.recurrent"
local registry = require "ingot.onnx.registry"

local F, supports = library.F, registry.supports

local KINDS = {
  RNN = { activations = "Tanh" },
  LSTM = { activations = "Sigmoid Tanh Tanh", order = { 1, 3, 4, 2 }, attribute = "input_forget" },
  GRU = { activations = "Sigmoid Tanh", order = { 2, 1, 3 }, attribute = "linear_before_reset" },
}

---ONNX's default GRU, which resets the state before projecting it, as no layer of PyTorch's does.
---@param weights table<string, Tensor>
---@param x Tensor
---@param initial Tensor[]
---@param reverse boolean
---@return Tensor[], Tensor
local function sweep_resetting_first(weights, x, initial, reverse)
  local size = initial[1]:size(1)
  local gating, proposing = weights.weight_hh:split { 2 * size, size }
  local inputs = F.linear(x, weights.weight_ih, weights.bias_ih and weights.bias_ih + weights.bias_hh)
  return F.scan(function(state, input)
    local update, reset = (F.linear(state[1], gating) + input:narrow(1, 0, 2 * size)):sigmoid():chunk(2, 1)
    local proposal = (F.linear(reset * state[1], proposing) + input:narrow(1, 2 * size, size)):tanh()
    local h = proposal + update * (state[1] - proposal)
    return { h }, h
  end, initial, inputs, { reverse = reverse })
end

---@param name string
---@param x Tensor?
---@param shape Shape
local function check_shape(name, x, shape)
  if x and not check.same_shape(x:sizes(), shape) then
    check.fail("%s is %s but must be %s", name, check.shape_text(x:sizes()), check.shape_text(shape))
  end
end

---@param name string
---@param node Attributes
---@param directions integer
---@return table options for the cell
local function cell_options(name, node, directions)
  local given = table.concat(node.activations or {}, " ")
  local is_relu = name == "RNN" and given == ("Relu"):rep(directions, " ")
  supports(is_relu or given == "" or given == KINDS[name].activations:rep(directions, " "), "activations = %s", given)
  supports((node.input_forget or 0) == 0, "input_forget = 1")
  return { order = KINDS[name].order, nonlinearity = is_relu and "relu" or "tanh" }
end

for name, kind in pairs(KINDS) do
  local cell = recurrent.cells[name:lower()]
  local signature = "tensor weight weight weight? integers?" .. (" state?"):rep(cell.states)
  local attributes = { hidden_size = 0, direction = "forward", layout = 0, activations = registry.STRINGS }
  attributes[kind.attribute or "layout"] = 0

  registry.define(name, signature, attributes, function(node, x, w, r, bias, lengths, ...)
    local reversals = { forward = { false }, reverse = { true }, bidirectional = { false, true } }
    reversals = registry.choose(node, "direction", reversals)
    check.that(x:dim() == 3, "needs three axes, but got %s", check.shape_text(x:sizes()))
    local function swapped(tensor)
      return node.layout ~= 0 and tensor:transpose(0, 1) or tensor
    end
    x = swapped(x)
    local directions, size, options = #reversals, r:size(-1), cell_options(name, node, #reversals)
    check_shape("W", w, { directions, cell.gates * size, x:size(2) })
    check_shape("R", r, { directions, cell.gates * size, size })
    check_shape("B", bias, { directions, 2 * cell.gates * size })
    for _, length in ipairs(lengths or {}) do
      supports(length == x:size(0), "sequence_lens shorter than the input")
    end

    local initial, outputs, last_h, last_c = { ... }, {}, {}, {}
    for index = 1, cell.states do
      initial[index] = initial[index] and swapped(initial[index]) or F.zeros(directions, x:size(1), size)
      check_shape("the initial state", initial[index], { directions, x:size(1), size })
    end
    for index, reverse in ipairs(reversals) do
      local weights = { weight_ih = w:select(0, index - 1), weight_hh = r:select(0, index - 1) }
      if bias then
        weights.bias_ih, weights.bias_hh = bias:select(0, index - 1):chunk(2)
      end
      local start = { initial[1]:select(0, index - 1), initial[2] and initial[2]:select(0, index - 1) }
      local last
      if node.linear_before_reset == 0 then
        last, outputs[index] = sweep_resetting_first(weights, x, start, reverse)
      else
        last, outputs[index] = recurrent.sweep(cell, options, weights, x, start, reverse)
      end
      last_h[index], last_c[index] = last[1], last[2]
    end
    local y = F.stack(outputs, 1)
    return node.layout ~= 0 and y:movedim(2, 0) or y, swapped(F.stack(last_h)), last_c[1] and swapped(F.stack(last_c))
  end)
end
