-- Catches a bool tensor that a script gives to Lua's `and`, `or`, `not` or `if`, to which every tensor is true.
--
-- No metamethod sees that happen, but it leaves a comparison that nothing uses. The net runs several times, and may
-- use a mask in only one mode, so a comparison is known by its place and its number there, and any run can use it.
local alternatives = require "ingot.alternatives"
local check = require "ingot.check"
local core = require "ingot.core"
local scope = require "ingot.scope"

---@class Comparison
---@field place Place
---@field path string
---@field name string of the function that made it
---@field tensors Tensor[] one from each run

local ADVICE = "Lua's and, or, not and if take every tensor as true, so write a & b, a | b, ~a or F.where"

local comparisons = {}

---@type table<string, Comparison>
local known = {}
---What has been made since the last trace ended.
---@type { comparison: Comparison, training: boolean }[]
local recent = {}
---@type Comparison[]
local suspects = {}
---@type table<string, table<string, boolean>>
local before_or = {}
local in_trace = false

---Notes a bool tensor that a function of the library is giving to the script.
---@param tensor Tensor
---@param name string
function comparisons.note(tensor, name)
  local place = core.place()
  before_or[place.file] = before_or[place.file] or alternatives.find(core.source(place.file))
  if before_or[place.file][place.line .. " " .. name] then
    check.fail("what follows this comparison's or is never reached: %s", ADVICE)
  end
  local site = ("%s:%d %s %s"):format(place.file, place.line, scope.path, name)
  scope.comparisons[site] = (scope.comparisons[site] or 0) + 1
  local key = site .. " " .. scope.comparisons[site]
  known[key] = known[key] or { place = place, path = scope.path, name = name, tensors = {} }
  table.insert(known[key].tensors, tensor)
  recent[#recent + 1] = { comparison = known[key], training = scope.in_training() }
end

---A trace that failed may have stopped short of using what it made.
function comparisons.begin_trace()
  recent, in_trace = in_trace and {} or recent, true
end

---What was made for training is left to the traces that train, since opening a script may not finish such a run.
function comparisons.end_trace()
  for _, made in ipairs(recent) do
    suspects[#suspects + 1] = (scope.in_training() or not made.training) and made.comparison or nil
  end
  recent, in_trace = {}, false
end

---@param comparison Comparison
---@return boolean
local function is_used(comparison)
  for _, tensor in ipairs(comparison.tensors) do
    if core.is_used(tensor) then
      return true
    end
  end
  return false
end

---The first comparison that no run has used so far.
---@return Comparison?
function comparisons.unused()
  for _, comparison in ipairs(suspects) do
    if not is_used(comparison) then
      return comparison
    end
  end
  suspects = {}
end

---Fails at the line of that comparison, if there is one.
function comparisons.check()
  local unused = comparisons.unused()
  if unused then
    core.within(unused.path, unused.name, unused.place, check.fail, "nothing uses this comparison: %s", ADVICE)
  end
end

return comparisons
