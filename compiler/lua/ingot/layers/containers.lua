-- Layers made of other layers, and the parameters and buffers that a script declares itself.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"
local tree = require "ingot.tree"

---@class nn
local nn = library.nn

---A layer whose children and parameters are named by their keys.
---@param definition table with `forward = function(self, x) ... end`
---@return Module
function nn.module(definition)
  check.that(check.is_plain(definition), "takes a table, not %s", check.show(definition))
  local fields = {}
  for key, value in pairs(definition) do
    local constructor = core.entry_name(value)
    if constructor and constructor:find "^nn%.[%w_]*$" then
      check.fail("%s is %s itself: call it to make a layer, as in %s()", key, constructor, constructor)
    end
    fields[key] = value
  end
  local forward = fields.forward
  check.that(forward == nil or type(forward) == "function", "forward must be a function, not %s", check.show(forward))
  if forward and core.arity(forward) == 0 then
    check.fail "forward takes the module first, as in function(self, x)"
  end
  return module.new("module", fields)
end

---@param initializer any
---@return Initializer
local function checked_initializer(initializer)
  local kind = type(initializer)
  if not (kind == "number" or kind == "function" or check.is_plain(initializer) or core.is_tensor(initializer)) then
    check.fail("starts from a number or from an initialiser in nn.init, not %s", check.show(initializer))
  end
  local constructor = core.entry_name(initializer)
  if constructor and constructor:find "^nn%.init%." then
    check.fail("call %s to make an initialiser, as in %s()", constructor, constructor)
  end
  return initializer
end

---@param shape Shape|integer
---@param initializer Initializer
---@return Parameter
function nn.parameter(shape, initializer)
  return parameter.new(check.shape(shape), checked_initializer(initializer))
end

---A tensor that is saved but not trained. In training, `buffer:update(value)` gives it its next value.
---@param shape Shape|integer
---@param initializer? Initializer by default 0
---@param options? { dtype?: "float"|"int" }
---@return Parameter
function nn.buffer(shape, initializer, options)
  local dtype = check.choice(check.options(options, { dtype = "float" }).dtype, "dtype", { "float", "int" })
  return parameter.buffer(check.shape(shape), checked_initializer(initializer or 0), dtype)
end

---True in a training step; false when predicting or evaluating. A module's `self.training` is the same.
---@return boolean
function nn.training()
  return scope.training()
end

---@param kind string
---@param layers any
---@param forward fun(self: Module, ...: any): ...
---@return Module
local function container(kind, layers, forward)
  local fields = { forward = forward }
  for index, layer in ipairs(check.list(layers, "the list of layers")) do
    fields[index] = module.from(layer, "item " .. index)
  end
  return module.new(kind, fields)
end

---@param self Module
---@param index integer
---@param ... any
---@return any result only the first
local function call_child(self, index, ...)
  local child, path = module.from(self[index], "item " .. index), scope.path .. "." .. index - 1
  local result = core.call_for_script(module.call, child, path, ...)
  if result == nil then
    local about = module.about(child)
    core.within(path, about.kind, about.place, check.fail, "returned nothing: is a return missing?")
  end
  return result
end

---Passes each layer's first result to the next.
---@param layers (Module|function)[]
---@return Module
function nn.sequential(layers)
  return container("sequential", layers, function(self, x)
    for index = 1, #self do
      x = call_child(self, index, x)
    end
    return x
  end)
end

---Gives one input to several layers, and returns a list of their outputs.
---@param layers (Module|function)[]
---@return Module
function nn.fork(layers)
  return container("fork", layers, function(self, x)
    local outputs = {}
    for index = 1, #self do
      outputs[index] = call_child(self, index, x)
    end
    return outputs
  end)
end

---Gives each item of a list to its own layer, and returns a list of their outputs.
---@param layers (Module|function)[]
---@return Module
function nn.parallel(layers)
  return container("parallel", layers, function(self, inputs)
    check.that(#check.list(inputs, "the input") == #self, "has %d layers but got %d inputs", #self, #inputs)
    local outputs = {}
    for index = 1, #self do
      outputs[index] = call_child(self, index, inputs[index])
    end
    return outputs
  end)
end

---x + layer(x).
---@param layer Module|function
---@return Module
function nn.residual(layer)
  local inner = module.from(layer, "the layer")
  return module.wrap("residual", inner, function(_, x, ...)
    return core.within(scope.path, "add", nil, library.Tensor.add, x, (module.call(inner, scope.path, x, ...)))
  end)
end

---A layer whose parameters are not trained, wherever else they are used.
---@param layer Module|function
---@return Module
function nn.frozen(layer)
  local inner = module.from(layer, "the layer")
  local frozen = module.wrap("frozen", inner, function(_, ...)
    return module.call(inner, scope.path, ...)
  end)
  module.about(frozen).freezes = true
  return frozen
end

---A layer that sees its parameters, and gives them gradients, rounded to 16 bits. They stay float32.
---@param dtype "bf16"|"f16"
---@param layer Module|function
---@return Module
function nn.cast_params(dtype, layer)
  check.choice(dtype, "the type", { "bf16", "f16" })
  local inner = module.from(layer, "the layer")
  return module.wrap("cast_params", inner, function(_, ...)
    local casts = { table.unpack(scope.casts) }
    casts[#casts + 1] = dtype
    local _ <close> = scope.set("casts", casts)
    return module.call(inner, scope.path, ...)
  end)
end

---A layer whose float results, and the gradients that arrive there, are rounded to 16 bits.
---@param dtype "bf16"|"f16"
---@param layer Module|function
---@return Module
function nn.cast_output(dtype, layer)
  check.choice(dtype, "the type", { "bf16", "f16" })
  local inner = module.from(layer, "the layer")
  local function round(value)
    return operand.is_tensor(value) and value:dtype() == "float" and value:to(dtype) or value
  end
  return module.wrap("cast_output", inner, function(_, ...)
    local results = table.pack(module.call(inner, scope.path, ...))
    return table.unpack(tree.map(results, round), 1, results.n)
  end)
end
