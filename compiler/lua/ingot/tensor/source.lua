-- Tensors made from nothing: constants, ranges and random numbers.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local operand = require "ingot.operand"
local random = require "ingot.random"
local scope = require "ingot.scope"
local stream = require "ingot.stream"

---@class F
local F = library.F

---@alias DtypeOption { dtype?: Dtype }

---@param options? DtypeOption
---@param default Dtype
---@return Dtype
local function dtype_option(options, default)
  return check.choice(check.options(options, { dtype = default }).dtype, "dtype", { "float", "int", "bool" })
end

---Splits off a last table of options, which unlike a shape has names.
---@param ... any
---@return table? options
---@return any ... the other arguments
local function split_options(...)
  local arguments = table.pack(...)
  local last = arguments[arguments.n]
  if check.is_plain(last) and last[1] == nil and (arguments.n > 1 or next(last)) then
    return last, table.unpack(arguments, 1, arguments.n - 1)
  end
  return nil, ...
end

---@param shape Shape
---@param value number|boolean whose type is the default
---@param options? DtypeOption
---@return Tensor
function F.full(shape, value, options)
  local default = type(value) == "boolean" and "bool" or math.type(value) == "integer" and "int" or "float"
  local number = value == true and 1 or value == false and 0 or value
  check.that(type(number) == "number", "the value must be a number, not %s", check.show(value))
  return core.broadcast(operand.to(number --[[@as number]], dtype_option(options, default)), check.shape(shape))
end

---@param value number
---@param options? DtypeOption
---@param ... integer|Shape
---@return Tensor
local function filled(value, options, ...)
  return core.constant(dtype_option(options, "float"), check.shape(...), value)
end

---@param ... integer|Shape|DtypeOption
---@return Tensor
function F.zeros(...)
  return filled(0, split_options(...))
end

---@param ... integer|Shape|DtypeOption
---@return Tensor
function F.ones(...)
  return filled(1, split_options(...))
end

---@param x Tensor
---@param value number
---@param options? DtypeOption
---@return Tensor
function F.full_like(x, value, options)
  return F.full(core.sizes(x), value, { dtype = dtype_option(options, core.dtype(x)) })
end

---@param x Tensor
---@param options? DtypeOption
---@return Tensor
function F.zeros_like(x, options)
  return F.full_like(x, 0, options)
end

---@param x Tensor
---@param options? DtypeOption
---@return Tensor
function F.ones_like(x, options)
  return F.full_like(x, 1, options)
end

---A constant. Its type is by default the narrowest that Lua's types allow: `{ 1, 2 }` is int and `{ 1.0, 2 }` float.
---@param values number|boolean|table nested lists
---@param options? DtypeOption
---@return Tensor
function F.tensor(values, options)
  local shape, elements, default, first = {}, {}, "bool", values
  while check.is_plain(first) do
    check.that(#first > 0, "a list of elements is empty")
    check.that(#shape < core.max_rank, "a tensor has at most %d axes", core.max_rank)
    shape[#shape + 1], first = #first, first[1]
  end
  local function collect(value, depth)
    if depth <= #shape then
      local count = #check.list(value, "each row")
      check.that(count == shape[depth], "the rows differ in length: %d and %d", shape[depth], count)
      for index = 1, count do
        collect(value[index], depth + 1)
      end
    elseif type(value) == "boolean" then
      elements[#elements + 1] = value and 1 or 0
    elseif type(value) == "number" then
      default = operand.wider(default, math.type(value) == "integer" and "int" or "float")
      elements[#elements + 1] = value
    else
      check.fail("each element must be a number, not %s", check.show(value))
    end
  end
  collect(values, 1)
  local dtype = dtype_option(options, default)
  return core.data((dtype == "float" or default == "float") and "float" or "int", shape, elements):to(dtype)
end

---@param options? DtypeOption
---@param start number
---@param stop? number
---@param step? number
---@return Tensor
local function arange(options, start, stop, step)
  if stop == nil then
    start, stop = 0, start
  end
  start, stop, step = check.number(start, "start"), check.number(stop, "end"), check.number(step or 1, "step")
  local count = step ~= 0 and math.ceil((stop - start) / step) or 0
  check.that(count >= 1, "there is nothing from %s to %s in steps of %s", start, stop, step)
  local values = core.iota(check.size(count, "the count")) * step + start
  return values:to(dtype_option(options, math.type(start + stop + step) == "integer" and "int" or "float"))
end

---`F.arange(stop)` or `F.arange(start, stop, step)`: ints if every argument is an integer.
---@param ... number|DtypeOption
---@return Tensor
function F.arange(...)
  return arange(split_options(...))
end

---The index of each element along an axis. Unlike F.arange, it goes on from the steps that a stream has taken.
---@param x Tensor
---@param axis integer
---@return Tensor positions a vector of ints
function F.positions(x, axis)
  check.that(axis ~= nil, "needs the axis of time, as in F.positions(x, 1)")
  return stream.positions(operand.tensor(x):size(axis))
end

---@param start number
---@param stop number
---@param steps integer
---@return Tensor
function F.linspace(start, stop, steps)
  start, stop, steps = check.number(start, "start"), check.number(stop, "end"), check.size(steps, "steps")
  local index, step = core.iota(steps), (stop - start) / math.max(steps - 1, 1)
  -- Each half counts from its own end, so that both ends are exact.
  return F.where(index:lt((steps + 1) // 2), index * step + start, stop - (steps - 1 - index) * step)
end

---@param rows integer
---@param columns? integer
---@return Tensor
function F.eye(rows, columns)
  local row = core.iota(check.size(rows, "the row count")):unsqueeze(1)
  return row:eq(core.iota(check.size(columns or rows, "the column count"))):float()
end

---Random ints that depend on the seed, the step, the layer's path, how many it has drawn and the element, and on
---nothing else: no optimisation changes them, and neither does a change to another layer. Outside training the row's
---number takes the place of the step, so they do not depend on how the rows are cut into calls either.
---@param shape Shape
---@return Tensor
local function random_bits(shape)
  local count = check.size(core.constant("int", shape, 0):numel(), "the count of random numbers")
  if stream.probes("draw", count) then
    stream.refuse "it draws random numbers for each time step: take them as an input"
  end
  local draw = (scope.draws[scope.path] or 0) + 1
  scope.draws[scope.path] = draw
  -- As data rather than a constant, so that layers which differ only in this share their kernels.
  local name = (scope.tracing and scope.path or "script") .. "#" .. draw
  local layer_key = core.data("int", {}, { random.hash_text(name) })
  local key = core.binary("hash", scope.key and scope.key() or operand.to(0), layer_key)
  if scope.loop then
    key = core.binary("hash", key, core.item(scope.loop.handle, core.iota(scope.loop.length)))
  end
  if not scope.first_row then
    return core.binary("hash", key, core.reshape(core.iota(count), shape))
  end
  -- The first axis may hold several draws for each row, as after a reshape that merges the batch with the next axis.
  local rows = shape[1] and shape[1] % scope.rows == 0 and scope.rows or 1
  local row_shape, key_shape = shape[1] == rows and { 1, table.unpack(shape, 2) } or { 1, count // rows }, { rows }
  for axis = 2, #row_shape do
    key_shape[axis] = 1
  end
  key = core.binary("hash", key, core.reshape(core.iota(rows), key_shape) + scope.first_row())
  return core.reshape(core.binary("hash", key, core.reshape(core.iota(count // rows), row_shape)), shape)
end

---Uniform in [0, 1).
---@param ... integer|Shape
---@return Tensor
function F.rand(...)
  return core.unary("uniform", random_bits(check.shape(...)))
end

---Standard normal, by the Box-Muller transform.
---@param ... integer|Shape
---@return Tensor
function F.randn(...)
  local radius = ((1 - F.rand(...)):log() * -2):sqrt()
  return radius * (F.rand(...) * (2 * math.pi)):cos()
end

---@param x Tensor
---@return Tensor
function F.rand_like(x)
  return F.rand(core.sizes(x))
end

---@param x Tensor
---@return Tensor
function F.randn_like(x)
  return F.randn(core.sizes(x))
end

---`F.randint(high, shape)` or `F.randint(low, high, shape)`: ints from `low` up to but not including `high`.
---@param low integer
---@param high integer|Shape
---@param shape? Shape
---@return Tensor
function F.randint(low, high, shape)
  if shape == nil then
    return F.randint(0, low, high --[[@as Shape]])
  end
  low = check.integer(low, "low")
  return random_bits(check.shape(shape)) % check.size(check.integer(high, "high") - low, "high - low") + low
end
