-- Padding and masks.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local F, define, supports = library.F, registry.define, registry.supports
local INTEGERS = registry.INTEGERS

local PAD = { mode = "constant", pads = INTEGERS, value = 0.0 }
local PAD_MODES = { constant = "constant", reflect = "reflect", edge = "replicate", wrap = "circular" }

---Padding that may be longer than the axis, which it then goes over again.
---@param x Tensor
---@param axis integer
---@param before integer
---@param after integer
---@param mode "reflect"|"circular"
---@return Tensor
local function pad_by_indices(x, axis, before, after, mode)
  local extent, indices = x:size(axis), {}
  local period = mode == "reflect" and math.max(2 * extent - 2, 1) or extent
  for index = 1, registry.listed(check.size(before + extent + after, "the padded extent")) do
    local place = (index - 1 - before) % period
    indices[index] = place < extent and place or period - place
  end
  return values.tensor(values.take(x, axis, indices))
end

define("Pad", "tensor integers? choice? integers?", PAD, function(node, x, pads, fill, axes)
  local mode, rank, amounts = registry.choose(node, "mode", PAD_MODES), x:dim(), {}
  local count = axes and #axes or rank
  pads = pads or node.pads
  check.that(pads and #pads == 2 * count, "needs two pads for each of %d axes", count)
  for position = 1, 2 * rank do
    amounts[position] = 0
  end
  for position = 1, count do
    local axis = values.axis(axes and axes[position] or position - 1, rank)
    local before, after = pads[position], pads[position + count]
    supports(x:size(axis) + before + after ~= 0, "an empty tensor")
    if mode ~= "constant" then -- these crop first
      x = core.pad(x, axis, math.min(before, 0), math.min(after, 0), 1, 0)
      before, after = math.max(before, 0), math.max(after, 0)
    end
    if (mode == "reflect" or mode == "circular") and math.max(before, after) >= x:size(axis) then
      x, before, after = pad_by_indices(x, axis, before, after, mode), 0, 0
    end
    amounts[2 * (rank - axis) - 1], amounts[2 * (rank - axis)] = before, after
  end
  fill = mode == "constant" and fill and fill:numel() > 0 and fill or nil
  if fill and not values.is_known(fill) then
    return F.pad(x, amounts):where(F.pad(F.ones(x:sizes()), amounts):bool(), fill:reshape {})
  end
  local value = mode == "constant" and (fill and fill.items[1] or node.value) or 0
  supports(x:dtype() ~= "int" or value >= -0x80000000 and value <= 0x7fffffff, "a value beyond 32 bits")
  return F.pad(x, amounts, { mode = mode, value = value })
end)

define("CenterCropPad", "tensor integers", { axes = INTEGERS }, function(node, x, extents)
  for position, extent in ipairs(extents) do
    local axis = values.axis(node.axes and node.axes[position] or position - 1, x:dim())
    local more = extent - x:size(axis)
    local before = more < 0 and -(-more // 2) or more // 2
    x = core.pad(x, axis, before, more - before, 1, 0)
  end
  return x
end)

define("Trilu", "value integers?", { upper = 1 }, function(node, x, offset)
  if x:numel() == 0 then
    return x
  end
  x = values.tensor(x)
  local diagonal = math.max(-x:size(-2), math.min(offset and offset[1] or 0, x:size(-1)))
  return node.upper ~= 0 and x:triu(diagonal) or x:tril(diagonal)
end)
