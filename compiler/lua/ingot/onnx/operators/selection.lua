-- Operators that pick some of their input. Those whose count is not known give padded results; see counts.lua.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local registry = require "ingot.onnx.registry"
local scope = require "ingot.scope"
local values = require "ingot.onnx.values"

local F, define = library.F, registry.define

define("TopK", "tensor integers?", { axis = -1, largest = 1, sorted = 1, k = 0 }, function(node, x, count)
  return x:topk(count and count[1] or node.k, values.axis(node.axis, x:dim()), node.largest ~= 0)
end)

---@param node Attributes
---@param is_kept Value a vector
---@return Value places of the elements that are not zero
local function places_of(node, is_kept)
  if values.is_known(is_kept) then
    local places = {}
    for index, item in ipairs(is_kept.items) do
      places[#places + 1] = item ~= 0 and index - 1 or nil
    end
    return values.known("int", { #places }, places)
  end
  local kept = values.tensor(is_kept):bool()
  return node.runner.counts:pad(core.argsort((~kept):int(), 0, kept:size(0), false), 0, kept:sum())
end

define("NonZero", "choice", {}, function(node, x)
  local places, rows = places_of(node, x:reshape { x:numel() }), {}
  check.that(x:dim() > 0, "needs at least one axis")
  for axis, extent in ipairs(x:sizes()) do
    local stride = values.count(x:sizes(), axis + 1)
    local function coordinate(place)
      return place // stride % extent
    end
    rows[axis] = values.map("int", coordinate, coordinate, places):reshape { 1, places:numel() }
  end
  return values.concat(rows, 0)
end)

define("Compress", "value choice", { axis = registry.INTEGER }, function(node, x, condition)
  x = node.axis and x or x:reshape { x:numel() }
  local axis = values.axis(node.axis or 0, x:dim())
  check.that(condition:dim() == 1, "the condition must be a vector")
  condition = values.slice(condition, 0, 0, math.min(condition:numel(), x:size(axis)), 1)
  return registry.call("Gather", { axis = axis }, x, places_of(node, condition))
end)

---@param boxes Tensor [batch, boxes, 4]
---@param is_centred boolean
---@return Tensor corners [4, batch, 1, boxes]: the least along both axes, then the most
local function corners_of(boxes, is_centred)
  local first, second = boxes:movedim(2, 0):unsqueeze(2):chunk(2)
  if is_centred then
    return F.cat { first - second / 2, first + second / 2 }
  end
  return F.cat { first:minimum(second), first:maximum(second) }
end

---Intersection over union.
---@param a Tensor corners
---@param b Tensor
---@return Tensor
local function overlap(a, b)
  local function area(low, high)
    local sides = (high - low):relu()
    return sides:select(0, 0) * sides:select(0, 1)
  end
  local a_low, a_high = a:chunk(2)
  local b_low, b_high = b:chunk(2)
  local shared = area(a_low:maximum(b_low), a_high:minimum(b_high))
  return shared / (area(a_low, a_high) + area(b_low, b_high) - shared)
end

---Each step takes the best box that is left in each class, and drops those that overlap it.
---@param corners Tensor
---@param scores Tensor [batch, classes, boxes], minus infinity where a box is out
---@param count integer
---@param most_overlap Tensor
---@return Tensor picks [count, batch, classes]: a box's index plus 1, or 0
local function pick_boxes(corners, scores, count, most_overlap)
  local function step(left)
    local best = left:argmax(2, { keepdim = true })
    local chosen = core.gather(corners, best:unsqueeze(0):transpose(2, 3), 3):transpose(2, 3)
    local is_out = overlap(chosen, corners):gt(most_overlap) | best:eq(F.arange(left:size(2)))
    return left:masked_fill(is_out, -math.huge), ((best + 1) * left:gather(2, best):gt(-math.huge)):squeeze(2)
  end
  if scope.loop then
    return (select(2, F.scan(step, scores, nil, { length = count })))
  end
  local loop = core.loop(count, false)
  local left = core.carry(loop, scores)
  local rest, picks = step(left)
  return core.stack(core.scan(loop, { left }, { rest }, scores:gt(-math.huge):sum(2):amax()), picks)
end

local SUPPRESSION = "tensor tensor integers? tensor? tensor?"

define("NonMaxSuppression", SUPPRESSION, { center_point_box = 0 }, function(node, boxes, scores, most, iou, least)
  if scores:dim() ~= 3 or not check.same_shape(boxes:sizes(), { scores:size(0), scores:size(2), 4 }) then
    check.fail("boxes %s do not fit scores %s", check.shape_text(boxes:sizes()), check.shape_text(scores:sizes()))
  end
  local count, classes = math.min(most and most[1] or 0, scores:size(2)), scores:size(1)
  if count <= 0 then
    return values.known("int", { 0, 3 }, {})
  end
  scores = scores:detach():where(scores:gt(least and least:reshape {} or -math.huge), -math.huge)
  local corners = corners_of(boxes:detach(), node.center_point_box ~= 0)
  local picks = pick_boxes(corners, scores, count, iou and iou:reshape {} or F.zeros {}):movedim(0, 2):flatten()
  local places = values.tensor(places_of(node, picks))
  return F.stack({ places // (count * classes), places // count % classes, (picks:gather(0, places) - 1):relu() }, 1)
end)
