-- What layers call where a stream needs to know more than the graph tells, or where training carries state along time.
--
-- Each such call is known by its layer's path and its number. It is along time if it gets another extent when the net
-- runs on another length.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local scope = require "ingot.scope"
local segment = require "ingot.stream.segment"

local F = library.F

---What a node of a probe stands for.
---@class Mark
---@field mirror? "reflect"|"replicate" of a pad
---@field inputs? Tensor[] in place of its own
---@field build? fun(piece: Piece, node: TimeNode, ...: Tensor): Tensor its block, from those of the inputs
---@field caches? boolean

---One run of the net: a probe, or with a `store` a segment of training.
---@class StreamRun
---@field steps integer
---@field calls table<string, integer> how many of each kind each path has made
---@field extents table<string, integer> what each call got
---@field other? StreamRun of another length; without one or `timed`, no call is along time
---@field timed table<string, boolean> which calls are along time
---@field store? Store
---@field updates Update[] of the store
---@field marks table<integer, Mark> by node
---@field sources Tensor[] the leaves whose first axis is time

local stream = {}

---@param steps integer
---@return StreamRun
function stream.new_run(steps)
  return { steps = steps, calls = {}, extents = {}, timed = {}, updates = {}, marks = {}, sources = {} }
end

---@param format string
---@param ... any
function stream.refuse(format, ...)
  check.fail("cannot stream: " .. format, ...)
end

---Counts a call that may be along time.
---@param kind string
---@param extent integer of the axis that it works along
---@return string? key its name, if it is along time
local function along_time(kind, extent)
  local run = scope.stream
  if not run then
    return nil
  end
  local name = scope.path .. "." .. kind
  run.calls[name] = (run.calls[name] or 0) + 1
  local key = name .. (run.calls[name] - 1)
  run.extents[key] = extent
  if run.other then
    run.timed[key] = (run.other.extents[key] or extent) ~= extent or nil
  end
  return run.timed[key] and key or nil
end

---Counts such a call, and tells whether it is along time in a probe.
---@param kind string
---@param extent integer
---@return boolean
function stream.probes(kind, extent)
  return along_time(kind, extent) ~= nil and not scope.stream.store
end

---@param x Tensor
---@param mark Mark
---@return Tensor x
function stream.mark(x, mark)
  scope.stream.marks[core.id(x)] = mark
  return x
end

---A stand-in has the shape of what it stands for, but not the gradient.
---@param x Tensor
---@param what string
---@return Tensor x
function stream.stand_in(x, what)
  return core.custom(x, { x }, function()
    stream.refuse("it takes a gradient through %s, which depends on later time steps", what)
  end)
end

---As core.pad, but training may pad the start of time with the steps that came before.
---@param x Tensor
---@param axis integer
---@param before integer
---@param after integer
---@param value number
---@return Tensor
function stream.pad(x, axis, before, after, value)
  local run, key = scope.stream, before > 0 and along_time("history", x:size(axis))
  if run and key and run.store then
    x, before = segment.after_history(run, key, x, axis, before, value), 0
  elseif run then -- it crops last, or a probe that is shorter than the padding would keep no step
    x = core.pad(x, axis, math.max(before, 0), math.max(after, 0), 1, value)
    before, after = math.min(before, 0), math.min(after, 0)
  end
  return core.pad(x, axis, before, after, 1, value)
end

---In a probe, what stands for time that is padded with its own steps; else nil.
---@param x Tensor
---@param axis integer
---@param before integer
---@param after integer
---@param mode string
---@return Tensor?
function stream.mirror(x, axis, before, after, mode)
  if mode == "circular" or not stream.probes("mirror", x:size(axis)) then
    return nil
  end
  local padded = core.pad(core.barrier(x, x), axis, before, after, 1, 0)
  return before > 0 and stream.stand_in(stream.mark(padded, { mirror = mode }), "a mirrored pad") or padded
end

---As core.carry for each of a scan's states, but in training a scan over time may go on from the segment before.
---@param loop Loop
---@param length integer
---@param initial Tensor[]
---@return Tensor[] carries
---@return fun(final: Tensor[]) keep to be called with the last state
function stream.carries(loop, length, initial)
  local run, key = scope.stream, along_time("scan", length)
  local carries, keepers = {}, {}
  for index, first in ipairs(initial) do
    if run and key and run.store then
      first, keepers[index] = segment.resume(run, key .. "." .. index - 1, first)
    end
    carries[index] = core.carry(loop, first)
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
  if not stream.probes("positions", count) then
    return F.arange(count)
  end
  local positions = core.input("positions", "int", { count })
  table.insert(scope.stream.sources, positions)
  return stream.mark(positions, {
    build = function(piece, node)
      return F.arange(piece:extent(node)) + piece.start * node.per_hop
    end,
  })
end

return stream
