-- The dense layer, and the layers that only change a shape.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local operand = require "ingot.operand"
local parameter = require "ingot.parameter"

---@class nn
local nn = library.nn
---@class F
local F = library.F

---@param x Tensor [..., in]
---@param weight Tensor [out, in]
---@param bias? Tensor [out]
---@return Tensor y [..., out]
function F.linear(x, weight, bias)
  local adapter
  x, weight, adapter = operand.tensor(x), parameter.split(weight)
  if x:dim() == 0 or weight:dim() ~= 2 or x:size(-1) ~= weight:size(1) then
    check.fail("cannot apply a weight %s to %s", check.shape_text(weight:sizes()), check.shape_text(x:sizes()))
  end
  check.that(x:dtype() == "float", "takes floats, not %ss: convert with x:float(), or use nn.embedding", x:dtype())
  local rows = ("abcdefghij"):sub(1, x:dim() - 1)
  local y = core.contract(x, rows .. "k", weight, "nk", rows .. "n")
  y = adapter and y + F.linear(F.linear(x, adapter.down) * adapter.scale, adapter.up) or y
  return bias and y + bias or y
end

---@param out_features integer
---@param options? { bias?: boolean, weight?: Parameter }
---@return Module
function nn.linear(out_features, options)
  out_features = check.size(out_features, "out_features")
  check.that(type(options) ~= "number", "takes only the output size: the input size is inferred")
  options = check.options(options, { bias = true, weight = check.NONE })
  return module.new("linear", {
    weight = parameter.tied_or_new(options.weight, "weight"),
    bias = options.bias and parameter.new() or nil,
    forward = function(self, x)
      x = operand.tensor(x)
      if not self.weight.extents then
        check.that(x:dim() > 0, "cannot take a scalar")
        self.weight:materialize({ out_features, x:size(-1) }, nn.init.uniform(-x:size(-1) ^ -0.5, x:size(-1) ^ -0.5))
      end
      local in_features = self.weight:size(-1)
      self.weight:materialize({ out_features, in_features }, 0)
      if self.bias then
        self.bias:materialize({ out_features }, nn.init.uniform(-in_features ^ -0.5, in_features ^ -0.5))
      end
      return F.linear(x, self.weight, self.bias)
    end,
  })
end

---@param options? { start_dim?: integer, end_dim?: integer }
---@return Module
function nn.flatten(options)
  options = check.options(options, { start_dim = 1, end_dim = -1 })
  return module.stateless("flatten", function(x)
    return x:flatten(options.start_dim, options.end_dim)
  end)
end

---@param dim integer
---@param unflattened_size Shape
---@return Module
function nn.unflatten(dim, unflattened_size)
  return module.stateless("unflatten", function(x)
    return x:unflatten(dim, unflattened_size)
  end)
end

---@return Module
function nn.identity()
  return module.new("identity", {
    forward = function(_, x)
      return x
    end,
  })
end
