-- A moving average of a layer: a target network, or the weights to sample from.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"
local module = require "ingot.module"
local parameter = require "ingot.parameter"
local scope = require "ingot.scope"

---@class nn
local nn = library.nn

---@class Mirror
---@field copies table<Parameter, Parameter>
---@field originals Parameter[] in a fixed order
---@field made table<table, table>

---A layer's functions may reach its parameters through a local, and not through `self`.
---@param body function
---@param mirror Mirror
---@return function
local function on_copies(body, mirror)
  return function(...)
    local _ <close> = scope.set("substitutes", { copies = mirror.copies, outer = scope.substitutes })
    return body(...)
  end
end

---@param original Parameter
---@param mirror Mirror
---@return Parameter
local function copy_of(original, mirror)
  if not mirror.copies[original] then
    local copy, adapter = parameter.copy(original), original.adapter
    mirror.copies[original], mirror.originals[#mirror.originals + 1] = copy, original
    if adapter then
      local down, up = copy_of(adapter.down, mirror), copy_of(adapter.up, mirror)
      copy.adapter = { down = down, up = up, rank = adapter.rank, scale = adapter.scale }
    end
  end
  return mirror.copies[original]
end

---The same tree of layers and tables, around copies of the parameters.
---@param value any
---@param mirror Mirror
---@return any
local function mirrored(value, mirror)
  if parameter.is(value) then
    return copy_of(value, mirror)
  elseif type(value) == "function" then
    return on_copies(value, mirror)
  elseif mirror.made[value] or not (module.is(value) or check.is_plain(value)) then
    return mirror.made[value] or value
  end
  local copy = {}
  mirror.made[value] = copy
  for key, child in pairs(value) do
    copy[key] = mirrored(child, mirror)
  end
  if module.is(value) then
    local about, twin = module.about(value), module.about(module.new(module.about(value).kind, copy))
    local arity = type(value.forward) == "function" and core.arity(value.forward)
    twin.inner, twin.arity = about.inner and mirrored(about.inner, mirror), about.arity or arity and arity - 1 or nil
  end
  return copy
end

---An untrained copy of a layer, equal to it at first. In a step, `copy:update()` moves the copy's parameters to
---`decay * copy + (1 - decay) * layer`, and gives it the layer's buffers.
---@param layer Module
---@param decay number
---@return Module
function nn.ema(layer, decay)
  check.that(module.is(layer), "takes a layer, not %s", check.show(layer))
  decay = check.number(decay, "the decay", 0, 1)
  local mirror = { copies = {}, originals = {}, made = {} }
  local copy = mirrored(layer, mirror)
  check.that(#mirror.originals > 0, "the layer has no parameters to average")
  check.that(type(rawget(copy, "update")) ~= "table", "the layer's child 'update' would hide :update(), so rename it")
  copy.update = core.entry("update", function(self)
    check.that(self == copy, "is a method, as in average:update()")
    check.that(scope.minimize or scope.in_training(), "only training keeps an update, so it belongs in a step")
    check.that(not scope.loop, "an average cannot be updated inside a scan")
    for _, original in ipairs(scope.in_training() and mirror.originals or {}) do
      local average = mirror.copies[original]
      if original.extents then
        local value = original:current()
        parameter.assign(average, original.is_buffer and value or average:current() * decay + value * (1 - decay))
      end
    end
  end)
  return copy
end
