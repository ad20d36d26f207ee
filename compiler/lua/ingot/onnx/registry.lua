-- The table of operators, which the files under operators/ fill in.
--
-- An operator's signature has a word for each input, which says what its function is given:
--
--   value     a tensor or a known array
--   tensor    a tensor
--   weight    a tensor that a layer learns
--   addend    a value that may be a bias
--   state     a tensor that a layer keeps but does not learn
--   fixed     a value that is compiled in, if the file stores it
--   shaped    a value of which only the shape is read
--   choice    a value that is worked out at import if it can be
--   sequence  a list of values
--   any       a value or a sequence
--   known     a known array
--   integers  its elements, as a list
--   numbers   the same, of any type
--
-- `?` marks an optional input, `*` one that repeats, and both one that repeats or is absent. The function is given the
-- attributes first. An attribute is declared by its default, or by a type if it has none; a node with any other is
-- refused.
local check = require "ingot.check"
local values = require "ingot.onnx.values"

---@class Operator
---@field signature string
---@field kinds string[]
---@field optional boolean[]
---@field required integer
---@field repeats boolean
---@field attributes table<string, any>
---@field run fun(attributes: Attributes, ...: any): ...

---A node's attributes, beside `opset` and `output_count`, and while it runs its `step` and its `runner`.
---@alias Attributes table<string, any>

local registry = {}

local MAX_LISTED, CALLED_OPSET = 1048576, 21

---@type table<string, Operator>
registry.operators = {}

registry.AS_GIVEN = { value = true, addend = true, fixed = true, choice = true, sequence = true, any = true }
registry.AS_GIVEN.shaped = true
registry.AT_IMPORT = { known = true, integers = true, numbers = true }

-- Named after the fields of AttributeProto.
registry.INTEGER, registry.NUMBER, registry.TENSOR = { field = "i" }, { field = "f" }, { field = "t" }
registry.INTEGERS, registry.NUMBERS, registry.STRINGS = { field = "ints" }, { field = "floats" }, { field = "strings" }
registry.GRAPH, registry.STRING = { field = "g" }, { field = "s" }

---@param name string
---@param signature string
---@param attributes table<string, any>
---@param run fun(attributes: Attributes, ...: any): ... giving a value or a sequence for each output
function registry.define(name, signature, attributes, run)
  local operator = { kinds = {}, optional = {}, required = 0, repeats = false, attributes = attributes, run = run }
  for kind, marks in signature:gmatch "(%a+)(%p*)" do
    table.insert(operator.kinds, kind)
    operator.required = marks:find "?" and operator.required or #operator.kinds
    operator.optional[#operator.kinds], operator.repeats = marks == "?", marks:find "*" ~= nil
  end
  operator.signature, registry.operators[name] = signature, operator
end

---@param operator Operator
---@param position integer
---@return string?
function registry.kind(operator, position)
  return operator.kinds[operator.repeats and math.min(position, #operator.kinds) or position]
end

---@param operator Operator
---@param position integer
---@return boolean
function registry.is_optional(operator, position)
  return operator.optional[position] or position > #operator.kinds and not operator.repeats
end

---Whether any output needs a result of the running step.
---@param node Attributes
---@param position integer
---@return boolean
function registry.is_needed(node, position)
  local link = node.step and node.step.outputs[position]
  return link and link.needed or false
end

---Runs one operator for another. An input that must be known at import is given as the operator wants it.
---@param name string
---@param given Attributes those that differ from the defaults
---@param ... any
---@return any ...
function registry.call(name, given, ...)
  local operator, arguments = registry.operators[name], table.pack(...)
  given.opset, given.output_count = CALLED_OPSET, given.output_count or 1
  for key, default in pairs(operator.attributes) do
    given[key] = given[key] or type(default) ~= "table" and default or nil
  end
  for position = 1, arguments.n do
    local kind = registry.kind(operator, position)
    if arguments[position] and not (registry.AS_GIVEN[kind] or registry.AT_IMPORT[kind]) then
      arguments[position] = values.tensor(arguments[position])
    end
  end
  return operator.run(given, table.unpack(arguments, 1, arguments.n))
end

---@param read Read
---@return string?
function registry.kind_of(read)
  return registry.kind(registry.operators[read.step.type], read.position)
end

---Whether a step's results are known at import, whatever its input holds.
---@param step OnnxStep
---@return boolean
function registry.reads_shape(step)
  local operator = registry.operators[step.type]
  return operator ~= nil and operator.kinds[1] == "shaped"
end

---Runs `body`, and puts `subject` before the cause of any failure.
---@generic T
---@param subject string
---@param body fun(...: any): T
---@param ... any
---@return T
function registry.concerning(subject, body, ...)
  local succeeded, result = pcall(body, ...)
  check.that(succeeded, "%s: %s", subject, result)
  return result
end

---Refuses what ONNX allows but the importer lacks.
---@param condition any
---@param format string what is not supported
---@param ... any
function registry.supports(condition, format, ...)
  check.that(condition, format .. " is not supported", ...)
end

---Bounds the work that is done at import for each element of an axis.
---@param extent integer
---@return integer extent
function registry.listed(extent)
  registry.supports(extent <= MAX_LISTED, "an axis of more than %d elements", MAX_LISTED)
  return extent
end

---What a table has for the value of an attribute.
---@generic T
---@param attributes Attributes
---@param name string
---@param choices table<any, T>
---@return T
function registry.choose(attributes, name, choices)
  registry.supports(choices[attributes[name]] ~= nil, "%s = %s", name, check.show(attributes[name]))
  return choices[attributes[name]]
end

return registry
