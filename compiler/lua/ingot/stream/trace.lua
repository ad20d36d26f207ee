-- A function's `stream = { ... }`: the probes that it is made from, its traces, and the state that training carries.
local Piece = require "ingot.stream.piece"
local check = require "ingot.check"
local core = require "ingot.core"
local delays = require "ingot.stream.delays"
local fields = require "ingot.fields"
local flows = require "ingot.stream.flow"
local forward = require "ingot.forward"
local random = require "ingot.random"
local rewrite = require "ingot.stream.rewrite"
local scope = require "ingot.scope"
local segment = require "ingot.stream.segment"
local stream = require "ingot.stream"

-- Probes are longer than this, so that no builder takes a short cut on one of them.
local SHORTEST_PROBE = 10

-- The hops in each piece. A model with a cache is large, and mostly takes long prompts and single tokens.
local PIECES, PIECES_WITH_A_CACHE = { 32, 16, 8, 4, 1 }, { 32, 8, 1 }

-- No piece of several hops has more steps.
local LONGEST_PIECE = 1024

---@class StreamOptions
---@field axis integer of time in the inputs, where the batch is axis 0
---@field latency? integer the most input steps by which the output may trail
---@field capacity? integer the most steps that attention caches hold; by default the inputs' length
---@field carry? boolean whether training carries state from one step to the next
---@field warm_up? integer the steps of silence that it settles on

---@class Probe: StreamRun
---@field inputs Tensor[]
---@field outputs Tensor[]
---@field prints Port[]
---@field draws table<string, integer>

---As in model/entry.h.
---@class Pace
---@field hop integer
---@field phase integer
---@field latency integer
---@field keeps_rate boolean
---@field pieces integer[]

---@class Streamer
---@field routine Routine
---@field options StreamOptions
---@field axis integer
---@field length integer of the declared inputs
---@field limit? integer the capacity, if the net has a cache
---@field inputs Field[] one time step of each
---@field outputs Field[]
---@field probed Probe
---@field flow Flow
---@field lateness Lateness
---@field pace Pace
---@field store Store
---@field carry? Store
local Streamer = {}
Streamer.__index = Streamer

---@param field Field
---@param axis? integer of time, counting the batch
---@return Field
local function one_step(field, axis)
  local step = { dtype = field.dtype, shape = { table.unpack(field.shape) }, classes = field.classes }
  step.storage, step.scale, step.zero_point, step.per_call =
    field.storage, field.scale, field.zero_point, field.per_call
  if axis then
    table.remove(step.shape, axis)
    step.time_axis = axis - 1
  end
  return fields.new(field.role, field.key, "", step)
end

---The input that surely has time: the one with most axes, and of those the longest.
---@param list Field[]
---@param axis integer as the script gives it
---@return Shape
local function leading_shape(list, axis)
  local best
  local function length(shape)
    return shape[axis < 0 and #shape + 1 + axis or axis] or 0
  end
  for _, field in ipairs(list) do
    local shape = field.shape
    if not field.per_call and (not best or #shape > #best or #shape == #best and length(shape) > length(best)) then
      best = shape
    end
  end
  check.that(best, "stream: every input is per_call, so none has time")
  return best
end

---@param routine Routine
---@return Streamer
function Streamer.new(routine)
  local options = routine.stream --[[@as StreamOptions]]
  local shape = leading_shape(routine.inputs, options.axis)
  local axis, inputs = check.axis(options.axis, #shape + 1), {}
  check.that(axis > 0, "stream: axis 0 is the batch, so time is axis 1 or later")
  for index, field in ipairs(routine.inputs) do
    if not field.per_call and field.shape[axis] ~= shape[axis] then
      local complaint = "stream: every input needs its %d steps on axis %d, but '%s' has not; if it is one value for "
        .. "each call, declare it with { per_call = true }"
      check.fail(complaint, shape[axis], axis, field.key)
    end
    check.that(
      field.per_call or not field.standardize or field.feature_axis + 1 ~= axis,
      "stream: the %s is standardised along time: give it an axis of channels, and make that its feature_axis",
      field.name
    )
    inputs[index] = one_step(field, not field.per_call and axis or nil)
  end
  return setmetatable({
    routine = routine,
    options = options,
    axis = axis,
    length = shape[axis],
    inputs = inputs,
    store = { region = routine.stem .. "state", prefix = "", variables = {}, batch = 1 },
    carry = options.carry and { region = "optimizer", prefix = "carry.", variables = {}, batch = routine.batch } or nil,
  }, Streamer)
end

---A sequence is one row, however many calls it takes, so it keeps the number that it got in the first.
local function keep_row_number()
  local next_row = scope.first_row --[[@as fun(): Tensor]]
  local row = stream.mark(core.input("row", "int", {}), {
    build = function(piece)
      local kept = piece:variable("row", "int", {})
      local number = next_row():where(piece.start:eq(0), kept)
      piece:assign(kept, number)
      return number
    end,
  })
  function scope.first_row()
    return row
  end
end

---@param field Field
---@param steps integer
---@return Tensor
local function new_input(field, steps)
  local shape = field.per_call and { 1, table.unpack(field.shape) } or { steps, table.unpack(field.shape) }
  return core.input(field.name, field.storage or field.dtype, shape)
end

---Runs the net on one sequence, whose inputs have time first.
---@param steps integer
---@param other? StreamRun
---@return Probe
function Streamer:probe(steps, other)
  random.begin_inference(self.routine.name, 1)
  local probe = stream.new_run(steps) --[[@as Probe]]
  local _ <close> = scope.set("stream", probe)
  keep_row_number()
  local values = {}
  probe.other, probe.inputs, probe.outputs, probe.prints, probe.draws = other, {}, {}, scope.prints, scope.draws
  for index, field in ipairs(self.inputs) do
    local input = new_input(field, steps)
    probe.inputs[index], probe.sources[#probe.sources + 1] = input, not field.per_call and input or nil
    values[index] = field.per_call and input or input:movedim(0, self.axis - 1):unsqueeze(0)
  end
  for index, port in ipairs(forward.sequence(self.routine, values)) do
    probe.outputs[index] = port.value
  end
  return probe
end

---Finds the flow from two lengths that are multiples of `unit`.
---@param unit integer
function Streamer:follow(unit)
  local factor = core.unused_extent(SHORTEST_PROBE // unit)
  local steps, more_steps = unit * factor, unit * core.unused_extent(factor)
  self.probed = self:probe(steps, self:probe(more_steps))
  self.flow = flows.new(self.probed, self:probe(more_steps, self.probed))
end

---Multiples of the declared length meet strides as it does. A net that cannot take so many steps may still take a few,
---which will do if it has no stride.
function Streamer:find_flow()
  local function attempt(unit)
    local succeeded, cause = core.within("", "", nil, pcall, self.follow, self, unit)
    return succeeded, not succeeded and tostring(cause):find("cannot stream: ", 1, true) ~= nil
  end
  local succeeded, is_refused = attempt(self.length)
  if succeeded then
    return
  end
  local unit = self.length
  if not is_refused then
    succeeded, is_refused = attempt(1)
    unit = is_refused and 1 or unit
  end
  if not (succeeded and self.flow.hop == 1) then
    self:follow(unit) -- again, since an error that was caught has lost its place
  end
end

---The probes are long, so both may lie past a bound such as that of `math.min(x:size(1), 200)`.
function Streamer:check_declared_length()
  local culprit = core.find_length(self.probed, self:probe(self.length, self.probed))
  if culprit then
    flows.at(culprit, stream.refuse, "it depends on the number of time steps, which changes from call to call")
  end
end

function Streamer:check_carry()
  local is_plain = self.flow.hop == 1 and self.lateness.latency == 0
  for _, stage in ipairs(self.flow.stages) do
    check.that(stage.head.shift ~= "fold", "stream: carry = true cannot carry a transposed convolution along time")
  end
  for key in pairs(self.probed.timed) do
    local kind = key:match "(%a+)%d+$"
    local is_carried = kind == "history" or kind == "scan"
    is_plain = is_plain and kind ~= "mirror" and (not is_carried or self.probed.extents[key] == self.probed.steps)
  end
  check.that(
    is_plain,
    "stream: carry = true needs a net with one rate and no latency, which pads time only once and with a number"
  )
end

---The variables in which the caller of the pieces keeps its place, and the steps of a hop that is not yet whole.
function Streamer:declare_place()
  segment.variable(self.store, "position", "int", {})
  if self.pace.hop == 1 or not self.pace.keeps_rate then
    return
  end
  segment.variable(self.store, "waiting", "int", {})
  for _, list in ipairs { self.inputs, self.outputs } do
    for _, field in ipairs(list) do
      local size = core.constant("int", field.shape, 0):numel() * self.pace.hop
      if not field.per_call then
        segment.variable(self.store, "held." .. field.name, field.dtype, { size })
      end
    end
  end
end

---Checks that the net can be streamed, and finds how.
function Streamer:open()
  self:find_flow()
  self:check_declared_length()
  local flow = self.flow
  local lateness = delays.plan(flow)
  if lateness.latency > self.options.latency then
    delays.refuse(flow, lateness, self.options.latency or 0)
  end
  self.lateness, self.outputs = lateness, {}
  self.limit = flow.caches and (self.options.capacity or self.length) or nil
  check.that((self.limit or flow.hop) >= flow.hop, "stream: the capacity is less than one hop of %d steps", flow.hop)
  for index, output in ipairs(flow.outputs) do
    self.outputs[index] = one_step(self.routine.outputs[index], output.axis)
    self.outputs[index].per_hop = output.per_hop
  end
  local pieces = {}
  for _, hops in ipairs(flow.caches and PIECES_WITH_A_CACHE or PIECES) do
    local fits = hops * flow.hop <= math.min(LONGEST_PIECE, self.limit or LONGEST_PIECE)
    pieces[#pieces + 1] = (fits or hops == 1) and hops * flow.hop or nil
  end
  self.pace = {
    hop = flow.hop,
    phase = lateness.phase,
    latency = lateness.latency,
    keeps_rate = lateness.keeps_rate,
    pieces = pieces,
  }
  self:declare_place()
  if self.carry then
    self:check_carry()
  end
end

---@return integer steps a whole number of hops
function Streamer:warm_up_steps()
  local steps = self.options.warm_up or delays.memory(self.flow) + self.pace.latency
  return math.max(-(-steps // self.pace.hop), 1) * self.pace.hop
end

---@param trace Trace
---@param steps integer
---@param only_last boolean
---@return Piece
function Streamer:new_piece(trace, steps, only_last)
  local pace, ports = self.pace, {}
  local fits = steps % pace.hop == 0 and steps <= pace.pieces[1]
  check.that(fits, "a piece of the stream has a multiple of %d steps, up to %d", pace.hop, pace.pieces[1])
  local clock, hops = core.input("clock", "int", { 2 }), steps // pace.hop
  local piece = Piece.new {
    hops = hops,
    longest = pace.pieces[1] // pace.hop,
    capacity = ((self.limit or 0) + pace.phase) // pace.hop,
    is_full = hops == 1 or only_last,
    start = clock:select(0, 0),
    store = self.store,
    trace = trace,
  }
  piece.count = piece.is_full and core.constant("int", {}, hops) or clock:select(0, 1)
  for index, field in ipairs(self.inputs) do
    ports[index] = fields.port(field, new_input(field, steps))
    local node = self.flow.nodes[core.id(self.probed.inputs[index])]
    if node then
      piece.values[node] = { block = ports[index].value }
    end
  end
  trace:take(ports)
  trace:take { { role = "clock", value = clock } }
  return piece
end

---@param trace Trace
---@param steps integer
---@param only_last boolean
function Streamer:trace(trace, steps, only_last)
  local piece = self:new_piece(trace, steps, only_last)
  rewrite(piece, self.flow)
  piece.path = "output"
  for index, node in ipairs(self.flow.outputs) do
    local delay, silence = self.lateness.output_delays[index], self.outputs[index].zero_point or 0
    local block = piece:masked(node, piece:take(node, delay), piece:real(node, delay, true), silence)
    block = only_last and block:narrow(node.axis, -1, 1) or block
    trace:give { fields.port(self.outputs[index], block:movedim(node.axis, 1):squeeze(0)) }
  end
  for _, port in ipairs(self.probed.prints) do
    local node = self.flow.nodes[core.id(port.value)]
    local block = node and piece.values[node] and piece.values[node].block
    if block and node.delay then
      block = piece:masked(node, block, piece:real(node, node.delay), block:dtype() == "float" and math.abs(0 / 0) or 0)
    end
    scope.prints[#scope.prints + 1] = block and { role = port.role, key = port.key, value = block } or nil
  end
  trace:assign(self.store.variables.position, self.store.variables.position) -- so that every stream has its region
  scope.draws = self.probed.draws
  random.end_inference(trace, piece.start:eq(0):int())
end

---Runs the net on a segment of each row's sequence, in the current scope, going on from the segment before.
---@param rows integer
---@param given? Tensor[] as for `forward.net`
---@return Pass pass
---@return Update[] updates
function Streamer:segment(rows, given)
  local run = stream.new_run(self.length)
  run.store, run.timed = self.carry, self.probed.timed
  local _ <close> = scope.set("stream", run)
  local pass = forward.net(self.routine, rows, given)
  segment.advance(run)
  return pass, run.updates
end

---Starts every row's sequence afresh.
---@param trace Trace
function Streamer:reset_carry(trace)
  for _, variable in pairs(self.carry.variables) do
    trace:assign(variable, 0)
  end
end

return Streamer
