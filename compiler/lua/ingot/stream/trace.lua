-- A function's `stream = { ... }`: the probes that check it, its traces, and the state that training carries.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local forward = require "ingot.forward"
local random = require "ingot.random"
local scope = require "ingot.scope"
local stream = require "ingot.stream"

-- Probes are longer than this, so that no builder takes a short cut on one of them.
local SHORTEST_PROBE = 10

---@class StreamOptions
---@field axis integer of time in the inputs, where the batch is axis 0
---@field capacity? integer the most steps that attention caches hold; by default the inputs' length
---@field carry? boolean whether training carries state from one step to the next

---@class Probe: StreamRun
---@field outputs Tensor[]

---@class Streamer
---@field routine Routine
---@field axis integer
---@field length integer of the declared inputs
---@field capacity integer
---@field limit? integer the capacity, if the net has a cache
---@field inputs Field[] one time step of each
---@field outputs Field[]
---@field output_axes integer[]
---@field timed table<string, boolean>
---@field store Store
---@field carry? Store
local Streamer = {}
Streamer.__index = Streamer

---@param list Field[]
---@param axes integer[] of time in each, counting the batch
---@return Field[]
local function one_step(list, axes)
  local steps = {}
  for index, field in ipairs(list) do
    local shape = { table.unpack(field.shape) }
    table.remove(shape, axes[index])
    local step = { dtype = field.dtype, shape = shape, classes = field.classes, time_axis = axes[index] - 1 }
    step.storage, step.scale, step.zero_point = field.storage, field.scale, field.zero_point
    steps[index] = fields.new(field.role, field.key, "", step)
  end
  return steps
end

---@param routine Routine
---@return Streamer
function Streamer.new(routine)
  local options, shape = routine.stream --[[@as StreamOptions]], routine.inputs[1].shape
  local axis, axes = check.axis(options.axis, #shape + 1), {}
  check.that(axis > 0, "stream: axis 0 is the batch, so time is axis 1 or later")
  for index, field in ipairs(routine.inputs) do
    if field.shape[axis] ~= shape[axis] then
      check.fail("stream: every input needs its %d steps on axis %d, but '%s' has not", shape[axis], axis, field.key)
    end
    axes[index] = axis
  end
  return setmetatable({
    routine = routine,
    axis = axis,
    length = shape[axis],
    capacity = options.capacity or shape[axis],
    inputs = one_step(routine.inputs, axes),
    store = { region = routine.stem .. "state", prefix = "", variables = {}, batch = 1 },
    carry = options.carry and { region = "optimizer", prefix = "carry.", variables = {}, batch = routine.batch } or nil,
  }, Streamer)
end

---@param steps integer
---@param store? Store
---@return StreamRun
function Streamer:new_run(steps, store)
  return {
    steps = steps,
    timed = store and self.timed or {},
    calls = {},
    store = store,
    capacity = (not store or store == self.store) and self.capacity or nil,
    updates = {},
    sources = {},
    carried = {},
  }
end

---A sequence is one row, however many calls it takes, so it keeps the number that it got in the first.
---@param run StreamRun
local function keep_row_number(run)
  local next_row = scope.first_row --[[@as fun(): Tensor]]
  function scope.first_row()
    local kept = stream.variable(run.store, "row", "int", {})
    local row = next_row():where(stream.position(run):eq(0), kept)
    table.insert(run.updates, { variable = kept, value = row })
    return row
  end
end

---Runs the net on one sequence, whose inputs have time first.
---@param run StreamRun
---@return Port[] inputs
---@return Port[] outputs as the net gives them
function Streamer:run(run)
  random.begin_inference(self.routine.name, 1)
  if run.store then
    keep_row_number(run)
  end
  local _ <close> = scope.set("stream", run)
  local inputs, values = {}, {}
  for index, field in ipairs(self.inputs) do
    local value = core.input(field.name, field.storage or field.dtype, { run.steps, table.unpack(field.shape) })
    inputs[index], values[index] = fields.port(field, value), value:movedim(0, self.axis - 1):unsqueeze(0)
    run.sources[index] = value
  end
  return inputs, forward.sequence(self.routine, values)
end

---@param steps integer
---@return Probe
function Streamer:probe(steps)
  local probe = self:new_run(steps) --[[@as Probe]]
  local _, outputs = self:run(probe)
  probe.outputs = {}
  for index, port in ipairs(outputs) do
    probe.outputs[index] = port.value
  end
  return probe
end

---@param probe Probe
---@param twin Probe
---@return integer[] axes of time in the outputs
local function follow_time(probe, twin)
  local axes, fault = core.follow_time(probe, twin)
  if fault then
    core.within(fault.path, fault.kind, fault, stream.refuse, "%s", fault.cause)
  end
  for key in pairs(probe.timed) do
    if not twin.timed[key] then
      stream.refuse("what the net does at '%s' depends on the number of time steps", key)
    end
  end
  return axes
end

---Checks that the net can be streamed, and finds where time runs in it.
function Streamer:open()
  local steps = core.unused_extent(SHORTEST_PROBE)
  local more_steps = core.unused_extent(steps)
  local first, second = self:probe(steps), self:probe(more_steps)
  self.output_axes, self.timed = follow_time(first, second), first.timed
  follow_time(second, first)
  self.limit = first.caches and self.capacity or nil
  self.outputs = one_step(self.routine.outputs, self.output_axes)
end

---@param trace Trace
---@param steps integer
---@param only_last boolean
function Streamer:trace(trace, steps, only_last)
  if self.limit and steps > self.limit then
    check.fail("%d steps do not fit the stream's capacity of %d", steps, self.limit)
  end
  local run = self:new_run(steps, self.store)
  local inputs, outputs = self:run(run)
  for index, port in ipairs(outputs) do
    local axis, value = self.output_axes[index], port.value
    local shape = { 1, table.unpack(self.outputs[index].shape) }
    table.insert(shape, axis + 1, steps)
    if not check.same_shape(value:sizes(), shape) then
      local shapes = check.shape_text(value:sizes()) .. ", not " .. check.shape_text(shape)
      stream.refuse("with %d steps an output is %s", steps, shapes)
    end
    port.value = (only_last and value:narrow(axis, -1, 1) or value):movedim(axis, 1):squeeze(0)
  end
  stream.advance(run, self.limit)
  trace:take(inputs)
  trace:give(outputs)
  trace:assign_all(run.updates)
  random.end_inference(trace, stream.position(run):eq(0):int())
end

---Runs the net on a segment of each row's sequence, in the current scope, going on from the segment before.
---@param rows integer
---@param given? Tensor[] as for `forward.net`
---@return Pass pass
---@return Update[] updates
function Streamer:segment(rows, given)
  local run = self:new_run(self.length, self.carry)
  local _ <close> = scope.set("stream", run)
  local pass = forward.net(self.routine, rows, given)
  stream.advance(run)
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
