-- Activation functions.
local library = require "ingot.library"
local module = require "ingot.module"

---@class nn
local nn = library.nn

---@return Module
function nn.relu()
  return module.stateless("relu", function(x)
    return x:relu()
  end)
end

---@return Module
function nn.tanh()
  return module.stateless("tanh", function(x)
    return x:tanh()
  end)
end
