-- Parameters and buffers: named tensors that outlive a call. Inside a trace each acts as a tensor.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

---A number for every element, nested lists of numbers, a constant tensor, or a function that gives one of those.
---@alias Initializer number|table|Tensor|fun(shape: Shape): Tensor|number|table

---The layers that use a weight see `weight + scale * up * down`.
---@class Adapter
---@field down Parameter [rank, columns]
---@field up Parameter [rows, rank]
---@field rank integer
---@field scale number

---While a copy of a layer runs, its parameters stand for the layer's own.
---@class Substitutes
---@field copies table<Parameter, Parameter>
---@field outer? Substitutes

---Absent fields are false, because an unknown key is looked up among the methods of tensors.
---@class Parameter: Tensor
---@field extents Shape|false
---@field initializer Initializer|false
---@field contents userdata|false its first value, from a file, in place of an initialiser
---@field is_optional boolean whether a weights file may lack it, which then stands for its `source` or its contents
---@field has_optional_state boolean whether a checkpoint may lack the optimizer's state for it
---@field source Parameter|false the tensor that it was split from
---@field original Parameter|false the one that nn.ema has made it a copy of
---@field copies Parameter[]
---@field question string|false what the user must settle before it may train
---@field norm_weight number its share in the norm of all gradients: below 1 if its elements are copies of others
---@field element Dtype
---@field is_buffer boolean
---@field frozen boolean
---@field adapter Adapter|false
---@field names string[] its keys in the state_dict
---@field variable Tensor|false
---@field place Place
local Parameter = {}

local metatable = operand.parameter_metatable
metatable.__index = setmetatable(Parameter, { __index = operand.methods })

local parameter = {}

---@type Tensor[]
local variables = {}

---Every value that the parameters read so far, other than buffers, have had in this trace.
---@return Tensor[]
function parameter.values()
  local values = table.move(variables, 1, #variables, 1, {})
  for _, version in ipairs(scope.versions) do
    values[#values + 1] = version.value
  end
  return values
end

---@param is_buffer boolean
---@param dtype Dtype
---@param shape? Shape
---@param initializer? Initializer
---@return Parameter
local function new(is_buffer, dtype, shape, initializer)
  check.that(
    not scope.tracing,
    "a layer with parameters is made inside forward, so each call would get new ones: make it once, in nn.module"
  )
  local self = setmetatable({
    extents = false,
    initializer = false,
    contents = false,
    is_optional = false,
    has_optional_state = false,
    source = false,
    original = false,
    copies = {},
    question = false,
    norm_weight = 1,
    element = dtype,
    is_buffer = is_buffer,
    frozen = false,
    adapter = false,
    names = {},
    variable = false,
    place = core.place(),
  }, metatable) --[[@as Parameter]]
  if shape then
    self:materialize(shape, initializer or 0)
  end
  return self
end

---A trained tensor. Without a shape it waits for `materialize`.
---@param shape? Shape
---@param initializer? Initializer
---@return Parameter
function parameter.new(shape, initializer)
  return new(false, "float", shape, initializer)
end

---A tensor that is saved but not trained. Without a shape it waits for `materialize`.
---@param shape? Shape
---@param initializer? Initializer
---@param dtype? Dtype
---@return Parameter
function parameter.buffer(shape, initializer, dtype)
  return new(true, dtype or "float", shape, initializer)
end

---An untrained twin, which gets the original's shape and first value. So does it from a file that lacks it.
---@param original Parameter
---@return Parameter
function parameter.copy(original)
  local copy = new(original.is_buffer, original.element)
  copy.original, copy.extents, copy.frozen = original, original.extents, true
  copy.is_optional, copy.source = true, original.original and original.source or original
  table.insert(original.copies, copy)
  return copy
end

---@param value any
---@return boolean
function parameter.is(value)
  return getmetatable(value) == metatable
end

---The parameter that an option such as `weight = embed.weight` ties a layer to, or else a new one.
---@param given any
---@param name string
---@return Parameter
function parameter.tied_or_new(given, name)
  if given ~= nil and not parameter.is(given) then
    check.fail("%s must be a parameter, such as another layer's, not %s", name, check.show(given))
  end
  return given or parameter.new()
end

---@param self Parameter
---@param shape Shape
local function set_shape(self, shape)
  self.extents = shape
  for _, copy in ipairs(self.copies) do
    set_shape(copy, shape)
  end
end

---Fixes the shape and the initialiser at the first call; at later calls, checks the shape.
---@param shape Shape
---@param initializer Initializer
---@return Parameter self
function Parameter:materialize(shape, initializer)
  if self.original then
    self.original:materialize(shape, initializer)
  elseif not self.extents then
    shape = check.shape(shape)
    check.that(#shape <= core.max_rank, "a parameter has at most %d axes, not %d", core.max_rank, #shape)
    self.initializer = initializer
    set_shape(self, shape)
  elseif not check.same_shape(self.extents, shape) then
    local has, needs = check.shape_text(self.extents), check.shape_text(shape)
    check.fail("'%s' is %s, but this call needs %s", self.names[1] or "the parameter", has, needs)
  end
  return self
end

---@return Shape
function Parameter:sizes()
  check.that(self.extents, "'%s' has no shape until its layer has been called", self.names[1] or "the parameter")
  return table.move(self.extents --[[@as Shape]], 1, #self.extents, 1, {})
end

---@return boolean
function Parameter:is_compiled_in()
  return core.freezes_all or core.frozen_contents ~= nil and self.frozen and not self.is_buffer and not self.original
end

---The graph's variable: the value as stored, before this call.
---@return Tensor
function Parameter:stored()
  if not self.variable then
    check.that(scope.tracing, "a parameter has a value only while the model runs: use it inside forward")
    if not self.names[1] then
      local file, line = self.place.file, self.place.line
      check.fail("the parameter made at %s:%d is not part of net: give its layer a key in an nn.module", file, line)
    end
    if self:is_compiled_in() then
      self.variable = core.data(self.element, self:sizes(), core.frozen_contents(self.names[1]))
      return self.variable --[[@as Tensor]]
    end
    self.variable = core.variable(self.names[1], self.element, self:sizes(), {
      region = "params",
      parameter = not self.is_buffer,
      contents = self.contents or nil,
      optional = self.is_optional,
      optional_state = self.has_optional_state,
      source = self.source and self.source.names[1] or nil,
      aliases = { table.unpack(self.names, 2) },
    })
    variables[#variables + 1] = not self.is_buffer and self.variable or nil
  end
  return self.variable --[[@as Tensor]]
end

---Its adapter, with shapes, if it has one and is a matrix or more.
---@return Adapter?
function Parameter:adapted()
  local adapter, shape = self.adapter, self.extents
  if not (adapter and shape and #shape >= 2) or scope.initial_values then
    return nil
  end
  local columns = 1
  for axis = 2, #shape do
    columns = columns * shape[axis]
  end
  adapter.up:materialize({ shape[1], adapter.rank }, 0)
  adapter.down:materialize({ adapter.rank, columns }, library.nn.init.uniform(-columns ^ -0.5, columns ^ -0.5))
  return adapter
end

---A weight matrix apart from its adapter, for a product that is cheaper if it applies the two in turn.
---@param weight Tensor
---@return Tensor base
---@return Adapter?
function parameter.split(weight)
  if not parameter.is(weight) then
    return operand.tensor(weight)
  end
  ---@cast weight Parameter
  local adapter = #weight:sizes() == 2 and weight:adapted() or nil
  return adapter and weight:base() or weight:read(), adapter
end

---The value that the running layer sees.
---@return Tensor
function Parameter:read()
  local value, adapter = self:base(), self:adapted()
  return adapter and value + (adapter.up:matmul(adapter.down) * adapter.scale):reshape(self:sizes()) or value
end

---The parameter that this one stands for in the running layer.
---@param self Parameter
---@return Parameter
local function substituted(self)
  local substitutes = scope.substitutes
  while substitutes do
    self, substitutes = substitutes.copies[self] or self, substitutes.outer
  end
  return self
end

---Its value after what this call has done to it so far.
---@return Tensor
function Parameter:current()
  self = substituted(self)
  return scope.updates[self] or self:stored()
end

---The value that the running layer sees, without any adapter.
---@return Tensor
function Parameter:base()
  if scope.initial_values then
    check.that(scope.initial_values[self], "an initialiser reads '%s', which is initialised after it", self.names[1])
    return scope.initial_values[self]
  end
  local value = self:current()
  for _, dtype in ipairs(self.is_buffer and {} or scope.casts) do
    value = core.unary("round_" .. dtype, value)
  end
  return value
end

---Later reads in this call see the value, and no gradient flows into it. Only a training step keeps it.
---@param self Parameter
---@param value Tensor
function parameter.assign(self, value)
  self = substituted(self)
  self:stored()
  scope.updates[self] = core.detach(core.broadcast(value, self:sizes()))
  if not self.is_buffer then
    table.insert(scope.versions, { parameter = self, value = scope.updates[self] })
  end
end

---Gives a buffer its next value.
---@param value Tensor|number
function Parameter:update(value)
  check.that(self.is_buffer, "only a buffer can be updated: the optimizer updates parameters")
  value = operand.to(value, self.element)
  check.that(not core.varies(value), "a buffer cannot be updated inside a scan")
  parameter.assign(self, value)
end

return parameter
