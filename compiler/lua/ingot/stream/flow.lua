-- A probe of a net as a flow: its nodes in stages, each sequence with its rate.
local core = require "ingot.core"
local stream = require "ingot.stream"

local LONGEST_HOP = 1 << 16

local IDENTITIES = { alias = true, detach = true, custom = true, barrier = true }

---@class TimeNode: ProbedNode
---@field from TimeNode[] its inputs
---@field mark Mark
---@field rate? Rate of a sequence, or of a scan over time
---@field per_hop integer with a rate, its indices along time for each hop

---Indices along time for each input step.
---@alias Rate { above: integer, below: integer }

---A node, or a scan with all that belongs to it.
---@class Stage
---@field members TimeNode[]
---@field head TimeNode the node, or the scan
---@field sequences TimeNode[] those that it reads from other stages, unless they are steady

---@class Flow
---@field length integer of the probe
---@field nodes table<integer, TimeNode> by id
---@field stages Stage[]
---@field outputs TimeNode[]
---@field hop integer the fewest input steps that are a whole number of indices at every rate
---@field caches boolean

local flows = {}

---@param a integer
---@param b integer
---@return integer
function flows.gcd(a, b)
  return b == 0 and math.abs(a) or flows.gcd(b, a % b)
end

---Calls a function at the place that made a node.
---@param tensor Tensor
---@param body function
---@param ... any
---@return any ...
function flows.at(tensor, body, ...)
  local origin = core.origin(tensor)
  return core.within(origin.path, origin.kind, origin, body, ...)
end

---@param node TimeNode
---@return boolean
function flows.is_sequence(node)
  return node.axis ~= nil and not node.steady_shape
end

---@param node TimeNode
---@return boolean
function flows.scans_time(node)
  return node.op == "scan" and node.extent ~= node.twin_extent
end

---How many indices a window or a fold reaches across.
---@param node TimeNode
---@return integer
function flows.span(node)
  local framed = node.shift == "window" and node or node.shift == "fold" and node.from[1]
  return framed and (framed.tensor:size(-1) - 1) * node.dilation + 1 or 1
end

---Links the nodes, without identities, and keeps those that the outputs still need.
---@param flow Flow
---@param probe Probe
---@param list TimeNode[]
---@return TimeNode[]
local function link(flow, probe, list)
  for _, node in ipairs(list) do
    node.mark, node.from = probe.marks[node.id] or {}, {}
    for index = 1, #(node.mark.inputs or node.inputs) do
      node.from[index] = flow.nodes[node.mark.inputs and core.id(node.mark.inputs[index]) or node.inputs[index]]
    end
    flow.nodes[node.id] = IDENTITIES[node.op] and not node.mark.build and node.from[1] or node
  end
  local is_needed, needed = {}, {}
  for index, output in ipairs(probe.outputs) do
    flow.outputs[index] = flow.nodes[core.id(output)]
    is_needed[flow.outputs[index]] = true
  end
  for index = #list, 1, -1 do
    for _, input in ipairs(is_needed[list[index]] and list[index].from or {}) do
      is_needed[input] = true
    end
  end
  for _, node in ipairs(list) do
    needed[#needed + 1] = is_needed[node] and node or nil
  end
  return needed
end

---A loop's stage is where its scan is: after all that it reads, and before its results are read.
---@param nodes TimeNode[]
---@return Stage[]
local function gather_stages(nodes)
  local stages, loops, stage_of = {}, {}, {}
  for _, node in ipairs(nodes) do
    local stage = loops[node.loop or false] or { members = {}, sequences = {} }
    if node.loop then
      loops[node.loop] = stage
    end
    if not node.loop or node.op == "scan" then
      stage.head, stages[#stages + 1] = node, stage
    end
    stage.members[#stage.members + 1], stage_of[node] = node, stage
    for _, input in ipairs(node.from) do
      stage.sequences[#stage.sequences + 1] = stage_of[input] ~= stage and flows.is_sequence(input) and input or nil
    end
  end
  return stages
end

---@param rate Rate
---@param above integer
---@param below integer
---@return Rate
local function scaled(rate, above, below)
  local common = flows.gcd(above, below)
  above, below = rate.above * (above // common), rate.below * (below // common)
  common = flows.gcd(above, below)
  return { above = above // common, below = below // common }
end

---The rate that one input gives a node.
---@param node TimeNode
---@param input TimeNode
---@return Rate
local function passed_on(node, input)
  local rate = input.rate --[[@as Rate]]
  if node.shift == "fold" then
    return scaled(rate, node.step, 1)
  end
  return node.shift and scaled(rate, 1, node.step) or scaled(rate, node.extent, input.extent)
end

---@param flow Flow
---@param growth integer the twin's steps, less the probe's
local function find_rates(flow, growth)
  local seen = {}
  -- What comes from no sequence has the rate of one with the same extents, since strides round those down.
  local function own_rate(node)
    return seen[node.extent .. " " .. node.twin_extent]
      or scaled({ above = 1, below = 1 }, node.twin_extent - node.extent, growth)
  end
  local function settle(node, inputs)
    for _, input in ipairs(inputs) do
      local rate = flows.is_sequence(input) and passed_on(node, input)
      node.rate = node.rate or rate or nil
      if rate and (rate.above ~= node.rate.above or rate.below ~= node.rate.below) then
        flows.at(node.tensor, stream.refuse, "it joins sequences of different rates")
      end
    end
    for _, input in ipairs(inputs) do
      if input.steady_shape and input.axis and not input.rate then
        input.rate = node.rate and scaled(node.rate, input.extent, node.extent) or own_rate(input)
      end
      node.rate = node.rate or input.rate and passed_on(node, input)
    end
    node.rate = node.rate or own_rate(node)
    if node.rate.above < 1 or node.rate.above > LONGEST_HOP or node.rate.below > LONGEST_HOP then
      flows.at(node.tensor, stream.refuse, "its rate is more than %d times the input's, or less", LONGEST_HOP)
    end
    seen[node.extent .. " " .. node.twin_extent] = node.rate
  end
  for _, stage in ipairs(flow.stages) do
    local is_in_time, items = flows.scans_time(stage.head), {}
    for _, node in ipairs(stage.members) do
      items[#items + 1] = node.op == "item" and node.from[1].axis and node.from[1] or nil
      if is_in_time and node == stage.head then
        settle(node, items)
      elseif flows.is_sequence(node) then
        settle(node, node.from)
      end
    end
  end
  for _, output in ipairs(flow.outputs) do
    output.rate = output.rate or own_rate(output)
  end
end

---@param flow Flow
---@param nodes TimeNode[]
---@param growth integer
local function find_hop(flow, nodes, growth)
  for _, node in ipairs(nodes) do
    local below = node.rate and not node.steady_shape and node.rate.below or 1
    flow.hop = flow.hop // flows.gcd(flow.hop, below) * below
    if flow.hop > LONGEST_HOP then
      flows.at(node.tensor, stream.refuse, "its strides come to more than %d steps", LONGEST_HOP)
    end
  end
  for _, node in ipairs(nodes) do
    if node.rate then
      node.per_hop = node.rate.above * flow.hop // node.rate.below
    end
    if node.rate and not node.steady_shape then
      local rounding = growth % flow.hop == 0 and 0 or 2 * node.per_hop
      if math.abs(node.twin_extent - node.extent - growth * node.per_hop / flow.hop) > rounding then
        flows.at(node.tensor, stream.refuse, "it takes a share of the time steps, which changes from call to call")
      end
    end
  end
end

---@param probe Probe
---@param twin Probe
---@return Flow
function flows.new(probe, twin)
  local list, fault, cause = core.follow_time(probe, twin)
  if fault then
    flows.at(fault, stream.refuse, "%s", cause)
  end
  local flow = { length = probe.steps, nodes = {}, outputs = {}, hop = 1, caches = false }
  local nodes = link(flow, probe, list --[=[@as TimeNode[]]=])
  flow.stages = gather_stages(nodes)
  find_rates(flow, twin.steps - probe.steps)
  find_hop(flow, nodes, twin.steps - probe.steps)
  for _, node in ipairs(nodes) do
    flow.caches = flow.caches or node.mark.caches or false
  end
  return flow
end

return flows
