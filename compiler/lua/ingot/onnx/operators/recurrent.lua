-- RNN, LSTM and GRU, on the library's cells. ONNX's order of gates is a way of reading the weights, not a copy.
local check = require "ingot.check"
local core = require "ingot.core"
local guard = require "ingot.onnx.guard"
local library = require "ingot.library"
local recurrent = require "ingot.layers.recurrent"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, supports = library.F, registry.supports

local KINDS = {
  RNN = { activations = { "Tanh" } },
  LSTM = { activations = { "Sigmoid", "Tanh", "Tanh" }, order = { 1, 3, 4, 2 }, attribute = "input_forget" },
  GRU = { activations = { "Sigmoid", "Tanh" }, order = { 2, 1, 3 }, attribute = "linear_before_reset" },
}

-- Each activation, and how many of alpha and beta it takes.
local ACTIVATIONS = { Relu = 0, Tanh = 0, Sigmoid = 0, Softsign = 0, Softplus = 0, LeakyRelu = 1, ThresholdedRelu = 1 }
ACTIVATIONS.Elu, ACTIVATIONS.HardSigmoid, ACTIVATIONS.Affine, ACTIVATIONS.ScaledTanh = 1, 2, 2, 2

---@alias Gate fun(x: Tensor, is_of_the_cell?: boolean): Tensor

---@param node Attributes
---@param name string
---@param alpha number?
---@param beta number?
---@return Gate
local function activation(node, name, alpha, beta)
  return function(x, is_of_the_cell)
    x = node.clip and not is_of_the_cell and x:clamp(-node.clip, node.clip) or x
    if name == "Affine" or name == "ScaledTanh" then
      check.that(alpha and beta, "%s needs an activation_alpha and an activation_beta", name)
      return name == "Affine" and x * alpha + beta or (x * beta):tanh() * alpha
    end
    return registry.call(name, { alpha = alpha, beta = beta }, x)
  end
end

---@param node Attributes
---@param usual string[] those of one direction
---@param directions integer
---@return Gate[] activations of each direction in turn
---@return boolean are_usual
local function read_activations(node, usual, directions)
  local list, are_usual, used = {}, not node.clip, { 0, 0 }
  for index = 1, directions * #usual do
    local standard = usual[(index - 1) % #usual + 1]
    local name = node.activations and node.activations[index] or standard
    for known in pairs(ACTIVATIONS) do
      name = known:lower() == name:lower() and known or name
    end
    supports(ACTIVATIONS[name], "the activation %s", check.show(name))
    for parameter = 1, ACTIVATIONS[name] do
      used[parameter] = used[parameter] + 1
    end
    list[index] = activation(node, name, (node.activation_alpha or {})[used[1]], (node.activation_beta or {})[used[2]])
    are_usual = are_usual and name == standard
  end
  return list, are_usual
end

---The steps that PyTorch's cells do not have: with other activations, clipping or peepholes, and ONNX's default GRU,
---which resets the state before projecting it.
---@type table<string, fun(node: Attributes, weights: table, f: Gate[], state: Tensor[], input: Tensor): Tensor[]>
local steps = {}

function steps.RNN(_, weights, f, state, input)
  return { f[1](input + F.linear(state[1], weights.weight_hh, weights.bias_hh)) }
end

function steps.GRU(node, weights, f, state, input)
  local size = state[1]:size(1)
  local gating, proposing = weights.weight_hh:split { 2 * size, size }
  local gating_bias, proposing_bias = (weights.bias_hh or F.zeros(3 * size)):split { 2 * size, size }
  local update, reset = f[1](F.linear(state[1], gating, gating_bias) + input:narrow(1, 0, 2 * size)):chunk(2, 1)
  local hidden = node.linear_before_reset ~= 0 and reset * F.linear(state[1], proposing, proposing_bias)
    or F.linear(reset * state[1], proposing, proposing_bias)
  local proposal = f[2](hidden + input:narrow(1, 2 * size, size))
  return { proposal + update * (state[1] - proposal) }
end

function steps.LSTM(node, weights, f, state, input)
  local i, o, forget, g = (input + F.linear(state[1], weights.weight_hh, weights.bias_hh)):chunk(4, 1)
  local function gate(x, peephole, c)
    return f[1](weights.peepholes and x + weights.peepholes:narrow(0, peephole * c:size(1), c:size(1)) * c or x)
  end
  i = gate(i, 0, state[2])
  local c = (node.input_forget ~= 0 and 1 - i or gate(forget, 2, state[2])) * state[2] + i * f[2](g)
  return { gate(o, 1, c) * f[3](c, true), c }
end

---Which steps of each row come before its length, or nil for all.
---@param lengths Value?
---@param x Tensor
---@return Tensor? [steps, rows, 1]
local function active_steps(lengths, x)
  if not lengths or values.is_known(lengths) and math.min(x:size(0), table.unpack(lengths.items)) == x:size(0) then
    return nil
  end
  local checked = core.checked(guard.indices(values.tensor(lengths)), x:size(0) + 1)
  return F.arange(x:size(0)):reshape(-1, 1, 1):lt(checked:reshape(x:size(1), 1))
end

---@param name string
---@param x Tensor?
---@param shape Shape
local function check_shape(name, x, shape)
  if x and not check.same_shape(x:sizes(), shape) then
    check.fail("%s is %s but must be %s", name, check.shape_text(x:sizes()), check.shape_text(shape))
  end
end

for name, kind in pairs(KINDS) do
  local cell = recurrent.cells[name:lower()]
  local signature = "tensor weight weight weight? value?"
    .. (" state?"):rep(cell.states)
    .. (name == "LSTM" and " weight?" or "")
  local attributes = { hidden_size = 0, direction = "forward", layout = 0, activations = registry.STRINGS }
  attributes.clip, attributes.activation_alpha, attributes.activation_beta =
    registry.NUMBER, registry.NUMBERS, registry.NUMBERS
  attributes[kind.attribute or "layout"] = 0

  registry.define(name, signature, attributes, function(node, x, w, r, bias, lengths, ...)
    local reversals = { forward = { false }, reverse = { true }, bidirectional = { false, true } }
    reversals = registry.choose(node, "direction", reversals)
    check.that(x:dim() == 3, "needs three axes, but got %s", check.shape_text(x:sizes()))
    local function swapped(tensor)
      return node.layout ~= 0 and tensor:transpose(0, 1) or tensor
    end
    x = swapped(x)
    local directions, size, peepholes = #reversals, r:size(-1), select(3, ...)
    local activations, are_usual = read_activations(node, kind.activations, directions)
    local is_standard = are_usual and not peepholes and node.linear_before_reset ~= 0 and (node.input_forget or 0) == 0
    check_shape("W", w, { directions, cell.gates * size, x:size(2) })
    check_shape("R", r, { directions, cell.gates * size, size })
    check_shape("B", bias, { directions, 2 * cell.gates * size })
    check_shape("P", peepholes, { directions, 3 * size })
    local active = active_steps(lengths, x)
    x = active and x:where(active, 0) or x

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
      weights.peepholes = peepholes and peepholes:select(0, index - 1)
      local own = { table.unpack(activations, (index - 1) * #kind.activations + 1) }
      local last
      if is_standard then
        local options = { order = kind.order, nonlinearity = "tanh" }
        last, outputs[index] = recurrent.sweep(cell, options, weights, x, start, reverse, active)
      else
        last, outputs[index] = recurrent.recur(function(state, input)
          return steps[name](node, weights, own, state, input)
        end, start, F.linear(x, weights.weight_ih, weights.bias_ih), reverse, active)
      end
      for position, state in ipairs(last) do
        last[position] = active and state:where(active:select(0, 0), 0) or state -- a row of no steps gives zeros
      end
      last_h[index], last_c[index] = last[1], last[2]
    end
    local y = F.stack(outputs, 1)
    return node.layout ~= 0 and y:movedim(2, 0) or y, swapped(F.stack(last_h)), last_c[1] and swapped(F.stack(last_c))
  end)
end

---@param codes Tensor [directions, inputs, gates]
---@param scale Tensor for each direction, or each of its gates
---@param zero Tensor
---@return Tensor weights as LSTM takes them
local function dequantized(codes, scale, zero)
  local shape = { codes:size(0), 1, -1 }
  return ((codes:float() - zero:float():reshape(shape)) * scale:reshape(shape)):transpose(1, 2)
end

registry.define(
  "com.microsoft.DynamicQuantizeLSTM",
  "tensor tensor tensor weight? value? state? state? weight? tensor tensor tensor tensor",
  registry.operators.LSTM.attributes,
  function(node, x, w, r, bias, lengths, h, c, peepholes, w_scale, w_zero, r_scale, r_zero)
    w, r = dequantized(w, w_scale, w_zero), dequantized(r, r_scale, r_zero)
    return registry.call("LSTM", node, x, w, r, bias, lengths, h, c, peepholes)
  end
)
