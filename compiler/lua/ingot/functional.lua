-- Functions of tensors, for scripts. Every method is one too: `F.exp(x)` is `x:exp()`.
local library = require "ingot.library"
local operand = require "ingot.operand"

library.load()

local functions = {}
for name, method in next, library.Tensor do
  functions[name] = operand.as_function(method)
end
for name, body in next, library.F do
  functions[name] = body
end

return library.publish(functions, "F", "") --[[@as F]]
