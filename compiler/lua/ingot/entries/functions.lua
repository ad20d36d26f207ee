-- The entries of a function: itself on any number of rows, its loss, its Jacobian and its stream.
local add_evaluation = require "ingot.entries.evaluation"
local check = require "ingot.check"
local entries = require "ingot.entries"
local fields = require "ingot.fields"
local forward = require "ingot.forward"
local library = require "ingot.library"
local random = require "ingot.random"

-- A Jacobian's sweep carries a copy of the activations for each output of each row. It takes rows up to this many.
local JACOBIAN_COPIES = 512

local STREAM_SUMMARY = "Takes the next steps of one sequence: fed in pieces of any size, it gives what $_%s gives for "
  .. "the whole. Input and output have time first, as [steps, ...], whichever axis it is in the model. The output may "
  .. "be the very array of the input, if that has room for the larger of the two. An index out of range is "
  .. "INGOT_ERROR_INDEX; $_%sposition then tells how many steps were taken."

local INFERS = { params = "reads", workspace = "writes" }

local functions = {}

---@param routine Routine
---@param trace Trace
---@param rows integer
---@return Pass
function functions.run(routine, trace, rows)
  local pass = forward.net(routine, rows)
  trace:take(pass.inputs)
  trace:give(pass.outputs)
  trace:assign_all(routine.state and routine.state.updates or {})
  random.end_inference(trace)
  return pass
end

---@param field Field
---@return integer
local function size_of(field)
  local size = 1
  for _, extent in ipairs(field.shape) do
    size = size * extent
  end
  return size
end

---@param routine Routine
---@param derivatives table<Field, Field[]> by output, and then by the index of each float input
---@param trace Trace
---@param rows integer
local function trace_jacobians(routine, derivatives, trace, rows)
  check.that(next(derivatives), "jacobian = true needs a float input and a float output")
  random.begin_inference(routine.name, rows)
  local _, values = forward.inputs(routine.inputs, rows)
  local flat = {}
  for index, value in ipairs(values) do
    if value:dtype() == "float" then
      flat[#flat + 1] = value:reshape({ rows, -1 }):requires_grad()
      values[index] = flat[#flat]:reshape(value:sizes())
    end
  end
  local pass = forward.net(routine, rows, values)
  trace:take(pass.inputs)
  trace:give(pass.outputs)
  for position, output in ipairs(routine.outputs) do
    local value = derivatives[output] and pass.outputs[position].value:reshape { rows, -1 }
    local found = value and library.F.jacobian(value, flat, { allow_unused = true }) or {}
    for index, matrix in ipairs(found) do
      trace:give { fields.port(derivatives[output][index], matrix) }
    end
  end
  random.end_inference(trace)
end

---@param routine Routine
local function add_jacobians(routine)
  local outputs, derivatives, most = { table.unpack(routine.outputs) }, {}, 1
  for _, output in ipairs(routine.outputs) do
    for _, input in ipairs(output.dtype == "float" and routine.inputs or {}) do
      if input.dtype == "float" then
        local key = output.key and input.key and output.key .. "_by_" .. input.key or output.key or input.key
        local matrix = { dtype = "float", shape = { size_of(output), size_of(input) } }
        outputs[#outputs + 1] = fields.new("derivative", key, "", matrix)
        derivatives[output] = derivatives[output] or {}
        table.insert(derivatives[output], outputs[#outputs])
        most = math.max(most, size_of(output))
      end
    end
  end
  local name = routine.stem .. "jacobian"
  entries.add({
    name = name,
    summary = "Takes one row, and also gives the derivative of each element of the output by each of the input, as a "
      .. "matrix with a row for each of the output's.",
    trace = name .. "s",
    is_offered = true,
    needs = { name .. "s", "seed" },
    structs = INFERS,
    rows = 1,
    outputs = outputs,
  }, routine)
  entries.add({
    name = name .. "s",
    summary = "The same for any number of rows, with one matrix after another.",
    structs = INFERS,
    drive = "rows",
    rows = math.max(1, math.min(routine.batch, JACOBIAN_COPIES // most)),
    outputs = outputs,
    needs_separate_rows = true,
    variants = { base = routine.name },
    build = function(trace, rows)
      trace_jacobians(routine, derivatives, trace, rows)
    end,
  }, routine)
end

---@param routine Routine
---@param name string
---@param gives_last_step boolean
---@return Entry
local function add_stream(routine, name, gives_last_step)
  local streamer = routine.streamer --[[@as Streamer]]
  return entries.add({
    name = name,
    structs = INFERS,
    needs = { routine.stem .. "reset", "seed" },
    drive = "steps",
    rows = streamer.pace.pieces[1],
    pace = streamer.pace,
    inputs = streamer.inputs,
    targets = {},
    outputs = streamer.outputs,
    state = streamer.store.region,
    capacity = streamer.limit,
    gives_last_step = gives_last_step,
    variants = { reset = routine.stem .. "reset" },
    build = function(trace, steps)
      streamer:trace(trace, steps, gives_last_step)
    end,
  }, routine)
end

---@param routine Routine
---@param region string
local function add_reset(routine, region)
  entries.add {
    name = routine.stem .. "reset",
    summary = "Starts a new sequence. A workspace that is all zeros needs no reset.",
    structs = { workspace = "writes" },
    clears = region,
  }
end

---@param routine Routine
---@param variants table<string, string?>
local function add_streams(routine, variants)
  local stream = add_stream(routine, routine.stem .. "stream", false)
  stream.is_offered, stream.summary = true, STREAM_SUMMARY:format(routine.name, routine.stem)
  add_reset(routine, stream.state)
  local streamer = routine.streamer --[[@as Streamer]]
  if not streamer.limit then
    entries.add {
      name = routine.stem .. "warm_up",
      stem = routine.stem,
      summary = "Resets, and then settles on silence, so that the output does not start with a thump.",
      structs = INFERS,
      silence = streamer:warm_up_steps(),
      variants = { stream = stream.name },
    }
    table.insert(stream.needs, routine.stem .. "warm_up")
    stream.variants.warm_up = streamer.options.warm_up and routine.stem .. "warm_up"
  end
  variants.stream = stream.name
  if streamer.pace.hop == 1 and streamer.pace.keeps_rate and streamer.pace.latency == 0 then
    variants.last_step = add_stream(routine, routine.name .. ".last_step", true).name
  end
end

---@param routine Routine
---@param first Trace at its batch, made when the script was opened
function functions.add(routine, first)
  local entry = entries.add({
    name = routine.name,
    summary = routine.stem == "" and "Predicts, with no dropout and with running statistics."
      or "The script's function, with no dropout and with running statistics.",
    is_offered = true,
    needs = { "seed" },
    structs = INFERS,
    drive = "rows",
    outputs = routine.outputs,
    build = function(trace, rows)
      random.begin_inference(routine.name, rows)
      functions.run(routine, trace, rows)
    end,
    first_trace = first,
  }, routine)
  entry.variants.evaluation = routine.loss and add_evaluation(routine).name
  if routine.state then
    add_reset(routine, routine.state.region)
    table.insert(entry.needs, routine.stem .. "reset")
  end
  if routine.jacobian then
    add_jacobians(routine)
  end
  if routine.streamer then
    add_streams(routine, entry.variants)
  end
end

return functions
