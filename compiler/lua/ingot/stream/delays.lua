-- How far each sequence of a flow trails the input.
--
-- After `h` hops, a stream has made the indices of a sequence that are below `h * per_hop - delay`. So with a positive
-- delay its first blocks hold junk, at negative indices. With a negative one it starts with padding that is never made,
-- and is the same at each index. Branches that meet are taken at the larger of their delays.
local flows = require "ingot.stream.flow"
local stream = require "ingot.stream"

-- The steps of silence that a recurrence is given to settle.
local RECURRENCE_SETTLES = 8192

---@class TimeNode
---@field delay? integer none if the sequence is the same at every index
---@field taken? integer for a shift, the delay at which it reads its input
---@field ahead? integer for a mirrored pad, how far its first index reads ahead of itself

---@class Lateness
---@field latency integer in input steps
---@field phase integer the steps of junk that the first hop starts with
---@field keeps_rate boolean whether every output has one step for each of the input's
---@field output_delays integer[]

local delays = {}

---@param a integer
---@param b integer
---@return integer
local function ceil_div(a, b)
  return -(-a // b)
end

---The least delay at which single indices of a sequence can be had.
---@param node TimeNode
---@return integer?
local function ready(node)
  return node.delay and node.delay + (node.ahead or 0)
end

---Their common delay, in the longest unit that is a whole number of indices of each.
---@param sequences TimeNode[]
---@param unit integer those in a hop
---@return integer?
local function joint_delay(sequences, unit)
  local most
  for _, node in ipairs(sequences) do
    local delay = node.delay and ceil_div(ready(node) --[[@as integer]], node.per_hop // unit)
    most = delay and math.max(most or delay, delay) or most
  end
  return most
end

---@param nodes TimeNode[]
---@param unit integer
---@return integer
local function joint_unit(nodes, unit)
  for _, node in ipairs(nodes) do
    unit = node.per_hop and not node.steady_shape and flows.gcd(unit, node.per_hop) or unit
  end
  return unit
end

---@param node TimeNode
---@param hops integer in the probe
local function delay_shift(node, hops)
  local input = node.from[1]
  if node.shift == "window" or node.shift == "slice" then
    local reach = math.max(node.start + flows.span(node), (input.ahead or 0) + 1)
    node.taken = input.delay or 0
    node.delay = ceil_div(node.taken + reach - node.step, node.step)
    return
  end
  node.taken = ready(input) or 0
  local goes_on = input.shift == "pad" and input.start > 0 and input.number == node.number and not node.mark.mirror
  if node.shift == "fold" or node.start > 0 and not goes_on then
    node.taken = math.max(node.taken, 0)
  end
  -- Where something is put after the end of a sequence that was cropped, the steps that were cut off must not show.
  if node.shift == "fold" or node.extent > node.start + input.extent then
    node.taken = math.max(node.taken, hops * input.per_hop - input.extent)
  end
  node.delay = node.taken * node.step - node.start
  node.ahead = node.mark.mirror and (node.mark.mirror == "reflect" and 2 or 1) * node.start
end

---@param stage Stage
local function delay_stage(stage)
  local unit = joint_unit(stage.members, joint_unit(stage.sequences, 0))
  local delay = joint_delay(stage.sequences, unit)
  local needs_start = flows.scans_time(stage.head) or stage.head.mark.build
  for _, list in ipairs { stage.members, stage.sequences } do
    for _, node in ipairs(list) do
      needs_start = needs_start or flows.is_sequence(node) and node.per_hop ~= unit
    end
  end
  delay = needs_start and math.max(delay or 0, 0) or delay
  for _, node in ipairs(stage.members) do
    node.delay = delay and node.per_hop and not node.steady_shape and delay * node.per_hop // unit or nil
  end
end

---Gives every node its delay.
---@param flow Flow
---@param phase integer
---@return integer delay of the outputs, in input steps
local function settle(flow, phase)
  for _, stage in ipairs(flow.stages) do
    local head = stage.head
    if head.shift then
      delay_shift(head, (flow.length + phase) // flow.hop)
    elseif head.op == "input" and not head.mark.build then
      head.delay = head.axis and phase
    else
      delay_stage(stage)
    end
  end
  local unit = joint_unit(flow.outputs, flow.hop)
  return math.max(joint_delay(flow.outputs, unit) or 0, 0) * flow.hop // unit
end

---Hops that start at the first step may wait for most of one more, when a layer lacks only a few steps. This finds the
---phase that wastes least. The delay never falls as the phase grows, which bounds what a range of phases can give.
---@param flow Flow
---@return integer
local function best_phase(flow)
  local best, least = 0, math.huge
  local function search(low, high, delay)
    if delay - low < least then
      best, least = low, delay - low
    end
    if low < high and delay - high < least then
      local middle = (low + high + 1) // 2
      search(middle, high, settle(flow, middle))
      search(low, middle - 1, delay)
    end
  end
  search(0, flow.hop - 1, settle(flow, 0))
  return best
end

---@param flow Flow
---@return Lateness
function delays.plan(flow)
  local lateness = { keeps_rate = true, output_delays = {} }
  for _, output in ipairs(flow.outputs) do
    lateness.keeps_rate = lateness.keeps_rate and output.per_hop == flow.hop
  end
  lateness.phase = lateness.keeps_rate and flow.hop > 1 and best_phase(flow) or 0
  local delay = settle(flow, lateness.phase)
  lateness.latency = lateness.keeps_rate and delay + flow.hop - 1 - lateness.phase or delay
  for index, output in ipairs(flow.outputs) do
    lateness.output_delays[index] = delay * output.per_hop // flow.hop
  end
  return lateness
end

---Fails at the layer from which on the stream is late.
---@param flow Flow
---@param lateness Lateness
---@param allowed integer
function delays.refuse(flow, lateness, allowed)
  local culprits = {} -- by node
  settle(flow, 0)
  for _, stage in ipairs(flow.stages) do
    local culprit = stage.head
    for index = #stage.sequences, 1, -1 do
      culprit = culprits[stage.sequences[index]] or culprit
    end
    for _, node in ipairs(stage.members) do
      local is_late = node.delay and (node.delay > 0 or culprit.rate and culprit.rate.below > 1)
      culprits[node] = is_late and culprit or nil
    end
  end
  local culprit = flow.outputs[1]
  for _, output in ipairs(flow.outputs) do
    culprit = culprits[output] or culprit
  end
  local remedy = allowed > 0 and ("not %d"):format(allowed) or 'or pad only the start, as with padding = "causal"'
  local cause = "it looks ahead in time; give the stream latency = %d, %s"
  flows.at(culprit.tensor, stream.refuse, cause, lateness.latency, remedy)
end

---The input steps after which the start of a sequence no longer shows in the output.
---@param flow Flow
---@return integer
function delays.memory(flow)
  local reaches, most, settles = {}, 0, 0
  for _, stage in ipairs(flow.stages) do
    local head, reach = stage.head, 0
    for _, input in ipairs(stage.sequences) do
      reach = math.max(reach, reaches[input])
    end
    if head.shift then
      local finer = math.max(head.per_hop, head.from[1].per_hop)
      reach = reach + ceil_div((head.start + flows.span(head) - 1) * flow.hop, finer)
    end
    for _, node in ipairs(stage.members) do
      reaches[node] = reach
    end
    most, settles = math.max(most, reach), flows.scans_time(head) and RECURRENCE_SETTLES or settles
  end
  return most + settles
end

return delays
