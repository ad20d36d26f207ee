-- The state that training carries along time, from each segment of a sequence to the next.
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

local segment = {}

---@param store Store
---@param name string
---@param dtype Dtype
---@param shape Shape
---@return Tensor
function segment.variable(store, name, dtype, shape)
  store.variables[name] = store.variables[name]
    or core.variable(store.prefix .. name, dtype, shape, { region = store.region })
  return store.variables[name]
end

---The steps taken before this call.
---@param run StreamRun
---@return Tensor
local function position(run)
  return segment.variable(run.store, "position", "int", {})
end

---Ends a run by counting its steps. The count stops at the largest int, so that it never looks like a fresh start.
---@param run StreamRun
function segment.advance(run)
  local value = position(run):minimum(LAST_POSITION - run.steps) + run.steps
  table.insert(run.updates, { variable = position(run), value = value })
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
  check.fail("cannot stream: a state is %s here, but was %s", check.shape_text(shape), check.shape_text(whole))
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
  local variable = segment.variable(store, name, dtype == "bool" and "int" or dtype, shape)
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

---Pads the start of time with the steps that came before.
---@param run StreamRun
---@param key string
---@param x Tensor
---@param axis integer
---@param count integer
---@param value number
---@return Tensor
function segment.after_history(run, key, x, axis, count, value)
  local shape = x:sizes()
  shape[axis + 1] = count
  local history, keep = state(run, key, x:dtype(), shape)
  if value ~= 0 then
    local age = count - F.arange(count)
    for _ = axis + 2, x:dim() do
      age = age:unsqueeze(-1)
    end
    history = core.select(age:gt(position(run)), core.constant(x:dtype(), {}, value), history)
  end
  local joined = core.concat({ history, x }, axis)
  keep(joined:narrow(axis, -count, count))
  return joined
end

---Where a scan over time starts, and the function that is given where it ends.
---@param run StreamRun
---@param name string
---@param first Tensor its state at the start of a sequence
---@return Tensor
---@return fun(value: Tensor) keep
function segment.resume(run, name, first)
  local last, keep = state(run, name, first:dtype(), first:sizes())
  return core.is_zero(first) and last or core.select(position(run):eq(0), first, last), keep
end

return segment
