-- What layers call to carry state along time: from call to call of a stream, or from segment to segment in training.
--
-- A trace of one step cannot tell time from any other axis. So ingot/stream/trace.lua first runs the net on a length
-- that no other axis has. That probe notes which calls of the functions here were along time, and later traces look
-- each call up by its layer's path and its number.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local scope = require "ingot.scope"

local F = library.F

local LAST_POSITION = 0x7fffffff

---The variables of a stream or of a trainer, by name.
---@class Store
---@field region string
---@field prefix string of the names
---@field variables table<string, Tensor>
---@field batch integer the rows that the variables have room for

---One run of the net.
---@class StreamRun
---@field steps integer
---@field timed table<string, boolean> which calls are along time
---@field calls table<string, integer> how many of each kind each path has made
---@field store? Store absent in a probe
---@field capacity? integer of attention caches; absent in training, where only recurrences and pads carry state
---@field updates Update[]
---@field sources Tensor[] a probe's leaves whose first axis is time
---@field carried Tensor[] a probe's pads and carries that stand for state
---@field caches? boolean whether a probe met attention over time

local stream = {}

---@param format string
---@param ... any
function stream.refuse(format, ...)
  check.fail("cannot stream: " .. format, ...)
end

---Counts a call that may be along time.
---@param kind string
---@param extent integer of the axis that it works along
---@return string? key its name, if it is along time
function stream.along_time(kind, extent)
  local run = scope.stream
  if not run then
    return nil
  end
  local name = scope.path .. "." .. kind
  run.calls[name] = (run.calls[name] or 0) + 1
  local key = name .. (run.calls[name] - 1)
  if not run.store then
    run.timed[key] = extent == run.steps or nil
  elseif run.timed[key] and extent ~= run.steps then
    stream.refuse("with %d time steps this layer gets %d", run.steps, extent)
  end
  return run.timed[key] and key or nil
end

---@param store Store
---@param name string
---@param dtype Dtype
---@param shape Shape
---@return Tensor
function stream.variable(store, name, dtype, shape)
  store.variables[name] = store.variables[name]
    or core.variable(store.prefix .. name, dtype, shape, { region = store.region })
  return store.variables[name]
end

---The steps taken before this call.
---@param run StreamRun
---@return Tensor
function stream.position(run)
  return stream.variable(run.store, "position", "int", {})
end

---Ends a run by counting its steps. The count stops at the largest int, so that it never looks like a fresh start.
---@param run StreamRun
---@param limit? integer the most steps between resets
function stream.advance(run, limit)
  local position = stream.position(run)
  local value = limit and core.checked(position + (run.steps - 1), limit) + 1
    or position:minimum(LAST_POSITION - run.steps) + run.steps
  table.insert(run.updates, { variable = position, value = value })
end

---Where a variable has more rows than a short batch needs, the axis of those rows.
---@param store Store
---@param variable Tensor
---@param shape Shape
---@return integer?
local function spare_axis(store, variable, shape)
  local whole = variable:sizes()
  if check.same_shape(whole, shape) then
    return nil
  end
  for index, extent in ipairs(whole) do
    local short = { table.unpack(whole) }
    short[index] = scope.rows
    if extent == store.batch and check.same_shape(short, shape) then
      return index - 1
    end
  end
  stream.refuse("a state is %s here, but was %s", check.shape_text(shape), check.shape_text(whole))
end

---What the last call left under a name, and the function that gives what this one leaves.
---@param run StreamRun
---@param name string
---@param dtype Dtype
---@param shape Shape
---@return Tensor value
---@return fun(value: Tensor) keep
local function state(run, name, dtype, shape)
  local store = run.store --[[@as Store]]
  local variable = stream.variable(store, name, dtype == "bool" and "int" or dtype, shape)
  local axis = spare_axis(store, variable, shape)
  local function keep(value)
    value = value:detach():to(variable:dtype())
    if axis then
      value = F.cat({ value, variable:narrow(axis, scope.rows, store.batch - scope.rows) }, axis)
    end
    table.insert(run.updates, { variable = variable, value = value })
  end
  return (axis and variable:narrow(axis, 0, scope.rows) or variable):to(dtype), keep
end

---@param run StreamRun
---@param key string
---@param x Tensor
---@param axis integer
---@param count integer
---@param value number
---@return Tensor
local function after_history(run, key, x, axis, count, value)
  local shape = x:sizes()
  shape[axis + 1] = count
  local history, keep = state(run, key, x:dtype(), shape)
  if value ~= 0 then
    local age = count - F.arange(count)
    for _ = axis + 2, x:dim() do
      age = age:unsqueeze(-1)
    end
    history = core.select(age:gt(stream.position(run)), core.constant(x:dtype(), {}, value), history)
  end
  local joined = core.concat({ history, x }, axis)
  keep(joined:narrow(axis, -count, count))
  return joined
end

---As core.pad, but the start of time is padded with the steps that came before.
---@param x Tensor
---@param axis integer
---@param before integer
---@param after integer
---@param value number
---@return Tensor
function stream.pad(x, axis, before, after, value)
  local run, key = scope.stream, before > 0 and stream.along_time("history", x:size(axis))
  if not (run and key) then
    return core.pad(x, axis, before, after, 1, value)
  elseif core.varies(x) then
    stream.refuse "it pads time inside a scan"
  elseif run.store then
    x = after_history(run, key, x, axis, before, value)
  else
    x = core.pad(x, axis, before, 0, 1, value)
    table.insert(run.carried, x)
  end
  return core.pad(x, axis, 0, after, 1, value)
end

---As core.carry for each of a scan's states, but a scan over time goes on from where the last call left it.
---@param loop Loop
---@param length integer
---@param initial Tensor[]
---@return Tensor[] carries
---@return fun(final: Tensor[]) keep to be called with the last state
function stream.carries(loop, length, initial)
  local run, key = scope.stream, stream.along_time("scan", length)
  local carries, keepers = {}, {}
  for index, first in ipairs(initial) do
    if run and key and run.store then
      local last
      last, keepers[index] = state(run, key .. "." .. index - 1, first:dtype(), first:sizes())
      first = core.is_zero(first) and last or core.select(stream.position(run):eq(0), first, last)
    end
    carries[index] = core.carry(loop, first)
    if run and key and not run.store then
      table.insert(run.carried, carries[index])
    end
  end
  return carries, function(final)
    for index, keep in ipairs(keepers) do
      keep(final[index])
    end
  end
end

---As F.arange, but along time a stream goes on from the steps already taken.
---@param count integer
---@return Tensor
function stream.positions(count)
  local run = scope.stream
  if not (stream.along_time("positions", count) and run and run.capacity) then
    return F.arange(count)
  elseif run.store then
    return F.arange(count) + stream.position(run)
  end
  table.insert(run.sources, core.input("positions", "int", { count }))
  return run.sources[#run.sources]
end

return stream
