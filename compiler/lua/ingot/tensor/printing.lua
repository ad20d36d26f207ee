-- Looking at a tensor's values while the model runs.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

---@class F
local F = library.F

---Returns `x`, and shows its values whenever the command runs the model. Generated C leaves it out.
---@param label string
---@param x Tensor
---@return Tensor x
function F.print(label, x)
  check.that(type(label) == "string", 'takes a label first, as in F.print("hidden", x), not %s', check.show(label))
  check.that(scope.tracing, "a tensor has values only while the model runs: use it inside forward")
  local value = operand.tensor(x)
  check.that(not core.varies(value), "cannot show a tensor from inside a scan: make it a result, and print that")
  if core.prints and not core.calibrates then
    table.insert(
      scope.prints,
      { role = "print", key = label, value = value:dtype() == "bool" and value:int() or value }
    )
  end
  return x
end
