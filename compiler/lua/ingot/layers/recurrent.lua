-- Recurrent layers: plain, LSTM and GRU; stacked, bidirectional, with an initial state, and on rows of unequal length.
local check = require "ingot.check"
local core = require "ingot.core"
local keywords = require "ingot.keywords"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"

---@class nn
local nn = library.nn

local F = library.F

---@class RecurrentOptions
---@field num_layers? integer
---@field bias? boolean
---@field batch_first? boolean true, unlike PyTorch's
---@field dropout? number
---@field bidirectional? boolean
---@field nonlinearity? "tanh"|"relu" `nn.rnn` only
---@field order? integer[] of the gates, for weights from another format

---One step of a recurrence. `input` and `hidden` are the projections of this step's input and of the last `h`.
---@class Cell
---@field gates integer
---@field states integer
---@field separate_biases? boolean the hidden projection's bias cannot join the input's
---@field step fun(input: Tensor, hidden: Tensor, state: Tensor[], options: RecurrentOptions): Tensor[]

---@param x Tensor [batch, count * size]
---@param count integer
---@param order? integer[] where each gate is, from 1, if not where PyTorch has it
---@return Tensor ...
local function gates(x, count, order)
  local size, pieces = x:size(1) // count, {}
  for index = 1, count do
    pieces[index] = x:narrow(1, ((order and order[index] or index) - 1) * size, size)
  end
  return table.unpack(pieces)
end

---@type table<string, Cell>
local cells = {
  rnn = {
    gates = 1,
    states = 1,
    step = function(input, hidden, _, options)
      return {
        core.unary(options.nonlinearity --[[@as string]], hidden + input),
      }
    end,
  },
  lstm = {
    gates = 4,
    states = 2,
    step = function(input, hidden, state, options)
      local i, f, g, o = gates(hidden + input, 4, options.order)
      local c = f:sigmoid() * state[2] + i:sigmoid() * g:tanh()
      return { o:sigmoid() * c:tanh(), c }
    end,
  },
  gru = {
    gates = 3,
    states = 1,
    separate_biases = true,
    step = function(input, hidden, state, options)
      local input_r, input_z, input_n = gates(input, 3, options.order)
      local hidden_r, hidden_z, hidden_n = gates(hidden, 3, options.order)
      local n = (input_n + (input_r + hidden_r):sigmoid() * hidden_n):tanh()
      return { n + (input_z + hidden_z):sigmoid() * (state[1] - n) }
    end,
  },
}

---The ending of the names of one direction's parameters.
---@param depth integer from 0
---@param direction integer 1 is in reverse
---@return string
local function suffix(depth, direction)
  return "_l" .. depth .. (direction == 1 and "_reverse" or "")
end

---Which steps of each row come before its length. A length outside 1 to `steps` fails the call, as a bad index does.
---@param lengths Tensor|integer[]
---@param steps integer
---@param rows integer
---@return Tensor active [steps, rows, 1]
local function active_steps(lengths, steps, rows)
  if check.is_plain(lengths) then
    for _, length in ipairs(check.list(lengths, "lengths")) do
      check.integer(length, "each length", 1, steps)
    end
    lengths = F.tensor(lengths, { dtype = "int" })
  end
  lengths = operand.tensor(lengths)
  check.that(lengths:dtype() == "int", "lengths must be ints, not %ss: declare them with nn.int", lengths:dtype())
  if not (check.same_shape(lengths:sizes(), { rows }) or check.same_shape(lengths:sizes(), { rows, 1 })) then
    check.fail("lengths is %s but must be [%d], one for each row", check.shape_text(lengths:sizes()), rows)
  end
  return F.arange(steps):reshape(steps, 1, 1):le(core.checked(lengths - 1, steps):reshape(rows, 1))
end

---Scans a step that gives the next state, whose first tensor is the output. Where a row is not active its state stays
---and its output is zero, so in reverse it starts at its own last step.
---@param step fun(state: Tensor[], input: Tensor): Tensor[]
---@param initial Tensor[]
---@param inputs Tensor [steps, batch, features]
---@param reverse boolean
---@param active? Tensor
---@return Tensor[] state
---@return Tensor output [steps, batch, hidden]
local function recur(step, initial, inputs, reverse, active)
  local last, output = F.scan(function(state, item)
    local next_state = step(state, item[1])
    for index = 1, active and #state or 0 do
      next_state[index] = next_state[index]:where(item[2], state[index])
    end
    return next_state, next_state[1]
  end, initial, { inputs, active }, { dim = 0, reverse = reverse })
  return last, active and output:where(active, 0) or output
end

---Runs one direction of one layer. The inputs of all steps are projected at once, before the scan.
---@param cell Cell
---@param options RecurrentOptions
---@param weights table<string, Tensor>
---@param x Tensor [steps, batch, features]
---@param initial Tensor[]
---@param reverse boolean
---@param active? Tensor
---@return Tensor[] state
---@return Tensor output [steps, batch, hidden]
local function sweep(cell, options, weights, x, initial, reverse, active)
  local input_bias, hidden_bias = weights.bias_ih, weights.bias_hh ---@type Tensor?, Tensor?
  if input_bias and not cell.separate_biases then
    input_bias, hidden_bias = input_bias + hidden_bias, nil
  end
  return recur(function(state, input)
    return cell.step(input, F.linear(state[1], weights.weight_hh, hidden_bias), state, options)
  end, initial, F.linear(x, weights.weight_ih, input_bias), reverse, active)
end

---@param cell Cell
---@param state? Tensor|Tensor[]
---@param shape Shape
---@return Tensor[]
local function initial_state(cell, state, shape)
  local given, tensors = cell.states == 1 and { state } or state or {}, {}
  check.that(state == nil or check.is_plain(given) and #given == cell.states, "the state must be { h, c }")
  for index = 1, cell.states do
    tensors[index] = state == nil and F.zeros(shape) or operand.tensor(given[index])
    if not check.same_shape(tensors[index]:sizes(), shape) then
      check.fail("the state is %s but must be %s", check.shape_text(tensors[index]:sizes()), check.shape_text(shape))
    end
  end
  return tensors
end

---@param kind "rnn"|"lstm"|"gru"
---@return fun(hidden_size: integer, options?: RecurrentOptions): Module
local function recurrent(kind)
  local cell = cells[kind]
  local defaults = { num_layers = 1, bias = true, batch_first = true, dropout = 0, bidirectional = false }
  defaults.nonlinearity = kind == "rnn" and "tanh" or nil
  return function(hidden_size, given)
    check.that(type(given) ~= "number", "takes only the hidden size: the input size is inferred")
    local options, size = check.options(given, defaults), check.size(hidden_size, "hidden_size")
    local layers, directions = check.size(options.num_layers, "num_layers"), options.bidirectional and 2 or 1
    check.number(options.dropout, "dropout", 0, 1)
    check.choice(options.nonlinearity or "tanh", "nonlinearity", { "tanh", "relu" })

    local rows, initializer = cell.gates * size, nn.init.uniform(-size ^ -0.5, size ^ -0.5)
    local fields = {}
    for index = 0, layers * directions - 1 do
      local ending = suffix(index // directions, index % directions)
      fields["weight_ih" .. ending] = parameter.new()
      fields["weight_hh" .. ending] = parameter.new({ rows, size }, initializer)
      fields["bias_ih" .. ending] = options.bias and parameter.new({ rows }, initializer) or nil
      fields["bias_hh" .. ending] = options.bias and parameter.new({ rows }, initializer) or nil
    end

    function fields.forward(self, x, ...)
      local arguments = keywords({ "hx" }, { hx = check.NONE, lengths = check.NONE }, ...)
      local state, lengths = arguments.hx, arguments.lengths
      x = operand.tensor(x)
      check.that(x:dim() == 3, "needs [batch, steps, features], but got %s", check.shape_text(x:sizes()))
      x = options.batch_first and x:transpose(0, 1) or x
      local active = lengths ~= nil and active_steps(lengths, x:size(0), x:size(1)) or nil
      x = active and x:where(active, 0) or x -- padding may hold anything, and a NaN would reach the gradients
      local initial, last_h, last_c = initial_state(cell, state, { layers * directions, x:size(1), size }), {}, {}
      for depth = 0, layers - 1 do
        local outputs = {}
        x = depth > 0 and F.dropout(x, options.dropout) or x
        for direction = 0, directions - 1 do
          local ending, index = suffix(depth, direction), depth * directions + direction
          local weights = {
            weight_ih = self["weight_ih" .. ending]:materialize({ rows, x:size(2) }, initializer),
            weight_hh = self["weight_hh" .. ending],
            bias_ih = self["bias_ih" .. ending],
            bias_hh = self["bias_hh" .. ending],
          }
          local start = { initial[1]:select(0, index), initial[2] and initial[2]:select(0, index) }
          local last, output = sweep(cell, options, weights, x, start, direction == 1, active)
          outputs[direction + 1], last_h[index + 1], last_c[index + 1] = output, last[1], last[2]
        end
        x = F.cat(outputs, 2)
      end
      local h = F.stack(last_h)
      return options.batch_first and x:transpose(0, 1) or x, cell.states == 2 and { h, F.stack(last_c) } or h
    end

    return module.new(kind, fields)
  end
end

nn.rnn = recurrent "rnn"
nn.lstm = recurrent "lstm"
nn.gru = recurrent "gru"

return { cells = cells, sweep = sweep, recur = recur }
