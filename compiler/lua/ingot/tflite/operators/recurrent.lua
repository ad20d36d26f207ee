-- Recurrent layers, which converters write as one operator or as a loop. Each call starts from a state of zeros.
local builtin = require "ingot.tflite.builtin"
local check = require "ingot.check"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, builtin.define, registry.supports

local MOST_TURNS = 4096

-- The loop is written out, since its body slices at places that change from turn to turn.
define("WHILE", {
  signature = "fixed*",
  options = "condition_graph:i4 body_graph:i4",
  is_untyped = true,
  run = function(call, ...)
    local node, carried = call.node, { ... }
    for _ = 0, MOST_TURNS do
      local goes_on = values.number(node.runner:run(node.condition_graph, carried)[1])
      supports(goes_on, "a loop whose length is not known at import")
      if goes_on == 0 then
        return table.unpack(carried)
      end
      carried = node.runner:run(node.body_graph, carried)
    end
    supports(false, "a loop of more than %d turns", MOST_TURNS)
  end,
})

---@param call TfliteCall
---@param inputs Tensor what each step takes from the sequence, with time where the call has it
---@param sizes integer[] of the states
---@param step fun(states: Tensor[], input: Tensor): Tensor[] whose first state is the output
---@return Tensor
local function sweep(call, inputs, sizes, step)
  check.that(inputs:dim() == 3, "needs three axes, but got %s", check.shape_text(inputs:sizes()))
  inputs = call.time_major ~= 0 and inputs or inputs:transpose(0, 1)
  local initial = {}
  for position, size in ipairs(sizes) do
    initial[position] = F.zeros(inputs:size(1), size)
  end
  local _, outputs = F.scan(function(states, input)
    states = step(states, input)
    return states, states[1]
  end, initial, inputs)
  return call.time_major ~= 0 and outputs or outputs:transpose(0, 1)
end

define("UNIDIRECTIONAL_SEQUENCE_RNN", {
  signature = "tensor weight weight weight state?",
  options = "time_major:B function:b",
  run = function(call, x, weight, recurrent, bias)
    return sweep(call, F.linear(x, weight, bias), { weight:size(0) }, function(states, input)
      return { builtin.activate(input + F.linear(states[1], recurrent), call["function"]) }
    end)
  end,
})

-- After the input come the weights of the four gates for it, the same for the state, three peepholes, the four biases,
-- a projection with its bias, the two states, and the gains of four layer norms.
local WEIGHTS, RECURRENT, PEEPHOLES, BIASES, PROJECTION, GAINS = 1, 5, 9, 12, 16, 20

define("UNIDIRECTIONAL_SEQUENCE_LSTM", {
  signature = "tensor" .. (" weight?"):rep(23),
  options = "function:b cell_clip:f projection_clip:f time_major:B asymmetric:B is_diagonal:B",
  run = function(call, x, ...)
    local given = { ... }
    supports(given[WEIGHTS], "an LSTM with no input gate")
    supports(not (given[PEEPHOLES + 1] or given[GAINS + 1]), "an LSTM with peepholes or layer norms")
    supports(call.is_diagonal == 0, "a diagonal recurrence")
    local function gates(first)
      check.that(
        given[first + 1] and given[first + 2] and given[first + 3] and given[first],
        "a gate's weights are missing"
      )
      return F.cat { table.unpack(given, first, first + 3) }
    end
    local function clipped(y, bound)
      return bound > 0 and y:clamp(-bound, bound) or y
    end
    local recurrent, projection = gates(RECURRENT), given[PROJECTION]
    local sizes = { recurrent:size(1), given[WEIGHTS]:size(0) }
    return sweep(call, F.linear(x, gates(WEIGHTS), gates(BIASES)), sizes, function(states, input)
      local admit, keep, proposal, show = (input + F.linear(states[1], recurrent)):chunk(4, 1)
      local cell = keep:sigmoid() * states[2] + admit:sigmoid() * builtin.activate(proposal, call["function"])
      cell = clipped(cell, call.cell_clip)
      local h = show:sigmoid() * builtin.activate(cell, call["function"])
      return { projection and clipped(F.linear(h, projection, given[PROJECTION + 1]), call.projection_clip) or h, cell }
    end)
  end,
})
