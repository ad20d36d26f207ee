-- Results whose number of rows is known only when the model runs. Such a result is padded to the most that it can have,
-- and may reach an output only through steps that keep its rows apart.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local spatial = require "ingot.spatial"
local values = require "ingot.onnx.values"

local F = library.F

local RESHAPING = { Reshape = true, Expand = true }

---@class Padded
---@field tensor Tensor
---@field axis integer
---@field count Tensor an int scalar

---@class Counts
---@field padded Padded[]
---@field makers table<Link, OnnxStep> for each value that comes of such a result, the step that gave that
---@field is_size table<Link, boolean> whether a value comes of the padded shape, and not of the rows
---@field is_fresh? boolean whether the running step has given such a result
local Counts = {}
Counts.__index = Counts

---@return Counts
function Counts.new()
  return setmetatable({ padded = {}, makers = {}, is_size = {} }, Counts)
end

---@param x Tensor
---@param axis integer
---@param count Tensor
---@return Tensor x in the form that can be followed: with a node of its own, and more than one row. The padding is
---the first row again, which later checks of indices and divisors accept.
function Counts:pad(x, axis, count)
  x = core.pad(x, axis, 0, x:size(axis) == 1 and 1 or 0, 1, 0)
  x = x:where(spatial.along(F.arange(x:size(axis)):lt(count), x, axis), x:narrow(axis, 0, 1))
  x = core.barrier(x, x)
  self.padded[#self.padded + 1], self.is_fresh = { tensor = x, axis = axis, count = count }, true
  return x
end

---@param step OnnxStep
---@param what string
local function refuse(step, what)
  check.fail("%s the rows of %s '%s', which is not supported: their number varies", what, step.type, step.name)
end

---@param result any
---@return boolean
function Counts:reaches(result)
  if check.is_plain(result) then
    return self:reaches(result[1])
  end
  for _, padded in ipairs(core.is_tensor(result) and self.padded or {}) do
    if core.comes_from(result, padded.tensor) then
      return true
    end
  end
  return false
end

---Notes what a step that has run makes of such results.
---@param step OnnxStep
---@param results any[]
function Counts:follow(step, results)
  local maker, reads_size = nil, false
  for position, link in ipairs(#self.padded > 0 and step.inputs or {}) do
    maker = maker or self.makers[link]
    reads_size = reads_size or self.is_size[link] and not (position == 2 and RESHAPING[step.type])
  end
  for _, body in pairs(#self.padded > 0 and step.bodies or {}) do
    for _, link in ipairs(body.outputs) do
      maker = maker or self.makers[link]
    end
  end
  if maker and self.is_fresh then
    refuse(maker, "it picks among")
  elseif reads_size and not values.is_known(results[1]) then
    refuse(maker, "it counts")
  end
  for position, link in ipairs((maker or self.is_fresh) and step.outputs or {}) do
    local has_rows = self:reaches(results[position])
    if link and (maker or has_rows) then
      self.makers[link], self.is_size[link] = maker or step, not has_rows
    end
  end
  self.is_fresh = false
end

---An output, with zeros as any padding.
---@param link Link
---@param y Tensor
---@return Tensor y
---@return Padded?
function Counts:settle(link, y)
  local found
  for _, padded in ipairs(self.makers[link] and self.padded or {}) do
    if core.comes_from(y, padded.tensor) then
      local axis = core.axis_within(padded.tensor, padded.axis, y)
      if not axis or found and (found.axis ~= axis or core.id(found.count) ~= core.id(padded.count)) then
        refuse(self.makers[link], ("the output '%s' mixes"):format(link.name))
      end
      found = { tensor = y, axis = axis, count = padded.count }
    end
  end
  if self.makers[link] and not found then
    refuse(self.makers[link], ("the output '%s' counts"):format(link.name))
  elseif not found then
    return y
  end
  return y:masked_fill(spatial.along(F.arange(y:size(found.axis)):ge(found.count), y, found.axis), 0), found
end

return Counts
