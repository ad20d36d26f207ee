-- Functions of functions and of graphs: a scan for recurrences, and derivatives as tensors.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"
local stream = require "ingot.stream"
local tree = require "ingot.tree"

---@class Tensor
local Tensor = library.Tensor
---@class F
local F = library.F

---One tensor, or tables of them.
---@alias Tensors any
---@alias ScanBody fun(state: Tensors, item: Tensors): Tensors, Tensors

---@param value Tensors
---@return Tensors
local function as_tensors(value)
  return tree.map(value, operand.to)
end

---@param body ScanBody
---@param state Tensors
---@param item Tensors
---@return Tensors next_state
---@return Tensors output
local function take_step(body, state, item)
  local before = tree.text(state)
  local next_state, output = body(state, item)
  next_state = as_tensors(next_state)
  local after = tree.text(next_state)
  check.that(before == after, "the state starts as %s, but a step makes it %s", before, after)
  return next_state, as_tensors(output)
end

---The graph's loops do not nest, so an inner scan is written out step by step.
---@param body ScanBody
---@param state Tensors
---@param sequences Tensors
---@param length integer
---@param reverse boolean
---@return Tensors, Tensors
local function unrolled(body, state, sequences, length, reverse)
  local columns, output = {}, nil
  for count = 1, length do
    local index = reverse and length - count or count - 1
    local item = tree.map(sequences, function(sequence)
      return core.alias(sequence:select(0, index))
    end)
    state, output = take_step(body, state, item)
    for position, leaf in ipairs(tree.leaves(output)) do
      columns[position] = columns[position] or {}
      columns[position][index + 1] = leaf
    end
  end
  for position, column in ipairs(columns) do
    columns[position] = F.stack(column)
  end
  return state, tree.rebuild(output, columns)
end

---@param body ScanBody
---@param initial Tensors
---@param sequences Tensors
---@param length integer
---@param reverse boolean
---@return Tensors, Tensors
local function looped(body, initial, sequences, length, reverse)
  local loop = core.loop(length, reverse)
  local _ <close> = scope.set("loop", { handle = loop, length = length })
  local carries, keep = stream.carries(loop, length, tree.leaves(initial))
  local item = tree.map(sequences, function(sequence)
    return core.alias(core.item(loop, sequence))
  end)
  local next_state, output = take_step(body, tree.rebuild(initial, carries), item)
  local scan = core.scan(loop, carries, tree.leaves(next_state))
  local final = tree.map(next_state, function(value)
    return core.final(scan, value)
  end)
  keep(tree.leaves(final))
  for _, port in ipairs(scope.prints) do
    port.value = core.varies(port.value) and core.stack(scan, port.value) or port.value
  end
  return final, tree.map(output, function(value)
    return core.stack(scan, value)
  end)
end

---Runs `body(state, item)`, which returns the next state and perhaps an output, on each slice of the sequences.
---@param body ScanBody
---@param initial Tensors the first state
---@param sequences Tensors nil if `length` is given instead
---@param options? { dim?: integer, reverse?: boolean, length?: integer }
---@return Tensors state the last
---@return Tensors outputs stacked along `dim`, each at its item's index
function F.scan(body, initial, sequences, options)
  check.that(type(body) == "function" or getmetatable(body), "the step must be a function, not %s", check.show(body))
  options = check.options(options, { dim = 0, reverse = false, length = check.NONE })
  local length = options.length and check.size(options.length, "length")
  sequences = tree.map(sequences, function(sequence)
    local extent = operand.tensor(sequence):size(options.dim)
    check.that(extent == (length or extent), "the sequences differ in length: %s and %d", length, extent)
    length = extent
    return sequence:movedim(options.dim, 0)
  end)
  check.that(length, "needs a sequence to run over, or a length")
  local run = scope.loop and unrolled or looped
  local state, outputs = run(body, as_tensors(initial), sequences, length --[[@as integer]], options.reverse)
  return state, tree.map(outputs, function(output)
    return output:movedim(0, options.dim)
  end)
end

---The same values, as a new tensor.
---@return Tensor
function Tensor:requires_grad()
  check.that(self:dtype() == "float", "only floats have gradients, not %ss", self:dtype())
  return core.barrier(self, self)
end

---What a gradient is taken by. Layers see a parameter through its casts and its adapter, which all start from this.
---@param x Tensor
---@return Tensor
local function differentiable(x)
  local is_weight = parameter.is(x) and not (x --[[@as Parameter]]).is_buffer and not scope.initial_values
  x = is_weight and (x --[[@as Parameter]]):current() or operand.tensor(x)
  check.that(x:dtype() == "float", "only floats have gradients, not %ss", x:dtype())
  return x
end

---@param output Tensor
---@return Tensor
local function float_output(output)
  output = operand.tensor(output)
  check.that(output:dtype() == "float", "only floats have gradients, not %ss", output:dtype())
  return output
end

---The derivatives of `output` by a tensor, or by each in a table.
---@param output Tensor
---@param inputs Tensors
---@param sweep fun(tensors: Tensor[]): Derivatives
---@param shape_for fun(x: Tensor): integer[] that of the derivative
---@param allow_unused? boolean
---@return Tensors
local function differentiate(output, inputs, sweep, shape_for, allow_unused)
  check.that(inputs ~= nil, "needs the tensor to differentiate with respect to")
  local given, tensors = tree.leaves(inputs), tree.leaves(tree.map(inputs, differentiable))
  for _, x in ipairs(tensors) do
    check.that(
      not (scope.loop and core.crosses_steps(output, x)),
      "a gradient cannot follow a tensor from outside a scan through its steps: take it after the scan, or by "
        .. "x:requires_grad() made in the step"
    )
  end
  scope.gradients = scope.gradients + 1
  local _ <close> = scope.set("differentiating", true)
  local found = sweep(tensors)
  for index, x in ipairs(tensors) do
    check.that(
      found[index] or allow_unused or parameter.is(given[index]) or core.comes_from(output, x),
      "the output was not computed from this tensor: an expression written twice is two tensors, so keep it in a local"
    )
    local derivative, shape = found[index], shape_for(x)
    derivative = derivative and core.reshape(derivative, shape) or core.constant("float", shape, 0)
    found[index] = core.alias(derivative, output)
  end
  return tree.rebuild(inputs, found)
end

---The gradient of the sum of `output` (times `grad_outputs`) with respect to a tensor, or to each in a table. It can
---itself be differentiated.
---@param output Tensor
---@param inputs Tensors
---@param options? { grad_outputs?: Tensor }
---@return Tensors
function F.grad(output, inputs, options)
  local seed = check.options(options, { grad_outputs = check.NONE }).grad_outputs
  output = float_output(output)
  return differentiate(output, inputs, function(tensors)
    return core.gradients(output, seed and core.broadcast(operand.to(seed, "float"), output:sizes()), tensors)
  end, core.sizes)
end

---For each row, the derivative of each element of an output by each element of an input: [rows, ...output, ...input].
---Tables give tables, the outputs' outermost. All the inputs share one sweep.
---@param outputs Tensors
---@param inputs Tensors
---@param options? { allow_unused?: boolean }
---@return Tensors
function F.jacobian(outputs, inputs, options)
  local allow_unused = check.options(options, { allow_unused = false }).allow_unused
  check.that(outputs ~= nil, "needs the tensor to differentiate")
  return tree.map(outputs, function(output)
    output = float_output(output)
    return differentiate(output, inputs, function(tensors)
      return core.jacobians(output, tensors)
    end, function(x)
      local shape = output:sizes()
      return table.move(x:sizes(), 2, x:dim(), #shape + 1, shape)
    end, allow_unused)
  end)
end

---For each row, the second derivatives of its one number: [rows, ...input, ...input].
---@param output Tensor
---@param inputs Tensors
---@param options? { allow_unused?: boolean }
---@return Tensors
function F.hessian(output, inputs, options)
  output = float_output(output)
  check.that(
    output:dim() > 0 and output:numel() == output:size(0),
    "needs one number for each row, as [rows] or [rows, 1], not %s",
    tree.text(output)
  )
  return F.jacobian(F.jacobian(output:flatten(), inputs, options), inputs, options)
end
