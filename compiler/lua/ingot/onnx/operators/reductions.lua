-- Reductions, and what else works along an axis.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, Tensor, define, supports = library.F, library.Tensor, registry.define, registry.supports

local KEEP = { keepdim = true }

---@alias Reducer fun(x: Tensor, axes: integer[], options: table): Tensor

---@type Reducer
local function product(x, axes)
  for _, axis in ipairs(axes) do
    while x:size(axis) > 1 do
      local half = (x:size(axis) + 1) // 2
      x = core.pad(x, axis, 0, x:size(axis) % 2, 1, 1)
      x = x:narrow(axis, 0, half) * x:narrow(axis, half, half)
    end
  end
  return x
end

-- The formula; whether it takes integers; and, for shape arithmetic, the same for two numbers.
-- stylua: ignore
local REDUCTIONS = {
  Sum = { Tensor.sum, true, function(a, b) return a + b end },
  Prod = { product, true, function(a, b) return a * b end },
  Max = { Tensor.amax, true, math.max },
  Min = { Tensor.amin, true, math.min },
  Mean = { Tensor.mean },
  LogSumExp = { Tensor.logsumexp },
  L1 = { function(x, ...) return x:abs():sum(...) end, true },
  L2 = { function(x, ...) return x:norm(2, ...) end },
  LogSum = { function(x, ...) return x:sum(...):log() end },
  SumSquare = { function(x, ...) return x:square():sum(...) end, true },
}

local OF_NOTHING = { Sum = 0, Prod = 1, L1 = 0, L2 = 0, SumSquare = 0, Min = math.huge }
OF_NOTHING.Max, OF_NOTHING.LogSum, OF_NOTHING.LogSumExp = -math.huge, -math.huge, -math.huge

local REDUCE = { axes = registry.INTEGERS, keepdims = 1, noop_with_empty_axes = 0 }

for name, row in pairs(REDUCTIONS) do
  define("Reduce" .. name, "value integers?", REDUCE, function(node, x, given)
    supports(row[2] or values.held_as(x) == "float", "the type %s", x:dtype())
    local listed, chosen, axes, shape = check.axes(x:dim(), given or node.axes or {}), {}, {}, {}
    for _, axis in ipairs(listed) do
      chosen[axis + 1] = true
    end
    for position, extent in ipairs(x:sizes()) do
      local reduced = chosen[position] or #listed == 0 and node.noop_with_empty_axes == 0
      axes[#axes + 1] = reduced and position - 1 or nil
      shape[#shape + 1] = not reduced and extent or node.keepdims ~= 0 and 1 or nil
    end
    if x:numel() == 0 then
      local result = OF_NOTHING[name]
      supports(math.type(result) == "integer" or result and values.held_as(x) == "float", "an empty tensor")
      return values.expand(values.known(x:dtype(), {}, { values.convert(result, x:dtype()) }), shape)
    elseif row[3] and values.is_known(x) and x:dtype() ~= "float" and x:numel() > 0 and values.count(shape) == 1 then
      local total = x.items[1]
      for position = 2, #x.items do
        total = row[3](total, x.items[position])
      end
      return values.known(x:dtype(), shape, { total })
    end
    -- To the library no axes mean all, so there is always one more.
    table.insert(axes, x:dim())
    return row[1](values.tensor(x):unsqueeze(-1), axes, KEEP):reshape(shape)
  end)
end

for name, find in pairs { ArgMax = Tensor.argmax, ArgMin = Tensor.argmin } do
  define(name, "tensor", { axis = 0, keepdims = 1, select_last_index = 0 }, function(node, x)
    local options = { keepdim = node.keepdims ~= 0 }
    if node.select_last_index == 0 then
      return find(x, node.axis, options)
    end
    return x:size(node.axis) - 1 - find(x:flip(node.axis), node.axis, options)
  end)
end

---@param x Tensor
---@param axis integer
---@return Tensor
local function hardmax(x, axis)
  return F.one_hot(x:argmax(axis), x:size(axis)):movedim(-1, axis):float()
end

---Leaves the largest term's 1 out of the sum, so that a chance near 1 keeps its small logarithm.
---@param x Tensor
---@param axis integer
---@return Tensor
local function log_softmax(x, axis)
  local shifted = (x - x:amax(axis, KEEP)):detach()
  local others = shifted:exp():where(shifted:ne(0), 0):sum(axis, KEEP) + (shifted:eq(0):sum(axis, KEEP) - 1)
  return core.custom(shifted - others:log1p(), { x }, function(gradient, result)
    return gradient - result:exp() * gradient:sum(axis, KEEP)
  end)
end

for name, apply in pairs { Softmax = Tensor.softmax, LogSoftmax = log_softmax, Hardmax = hardmax } do
  define(name, "tensor", { axis = registry.INTEGER }, function(node, x)
    if node.opset >= 13 then
      return apply(x, node.axis or -1)
    end
    return apply(x:flatten(node.axis or 1), -1):reshape(x:sizes())
  end)
end

for name, row in pairs { CumSum = { Tensor.cumsum, 0 }, CumProd = { Tensor.cumprod, 1 } } do
  define(name, "tensor integers", { exclusive = 0, reverse = 0 }, function(node, x, axes)
    check.that(#axes == 1, "needs one axis")
    local axis = values.axis(axes[1], x:dim())
    x = node.reverse ~= 0 and x:flip(axis) or x
    local results = row[1](node.exclusive ~= 0 and core.pad(x, axis, 1, -1, 1, row[2]) or x, axis)
    return node.reverse ~= 0 and results:flip(axis) or results
  end)
end

define("LogCumSumExp", "tensor", { axis = 0 }, function(node, x)
  return x:logcumsumexp(node.axis)
end)
