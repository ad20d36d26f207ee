-- Which parameters an optimizer's `params` stands for.
local check = require "ingot.check"
local module = require "ingot.module"
local parameter = require "ingot.parameter"

---@param value any a layer, a parameter or a table that holds them
---@param found table<any, boolean> gains all of them
local function collect(value, found)
  if found[value] or not (parameter.is(value) or module.is(value) or check.is_plain(value)) then
    return
  end
  found[value] = true
  if parameter.is(value) then
    return value.adapter and collect(value.adapter, found) or nil
  end
  collect(module.is(value) and module.about(value).inner or false, found)
  for _, child in next, value do
    collect(type(child) == "table" and child, found)
  end
end

---@param item any
---@return fun(candidate: Parameter): boolean
local function matcher(item)
  if type(item) == "string" then
    return function(candidate)
      for _, name in ipairs(candidate.names) do
        local is_pattern, found = pcall(string.find, name, item)
        check.that(is_pattern, "params: %s is not a Lua pattern", check.show(item))
        if found then
          return true
        end
      end
      return false
    end
  end
  local is_known = module.is(item) or parameter.is(item)
  check.that(is_known, "params takes layers, parameters and patterns of names, not %s", check.show(item))
  local found = {}
  collect(item, found)
  return function(candidate)
    return found[candidate] == true
  end
end

---@param selection Selection
---@param candidates Parameter[]
---@param what string those, for an error
---@return table<Parameter, boolean>
return function(selection, candidates, what)
  local chosen, items = {}, check.is_plain(selection) and check.list(selection, "params") or { selection }
  check.that(#items > 0, "params is an empty list")
  for _, item in ipairs(items) do
    local matches, count = matcher(item), 0
    for _, candidate in ipairs(candidates) do
      if matches(candidate) then
        chosen[candidate], count = true, count + 1
      end
    end
    if count == 0 then
      local place = module.is(item) and module.about(item).place or parameter.is(item) and item.place
      local shown = place
        and ("the %s made at %s:%d"):format(module.is(item) and "layer" or "parameter", place.file, place.line)
      local example = candidates[1] and (", such as '%s'"):format(candidates[1].names[1]) or ""
      check.fail("params: %s matches none of %s%s", shown or check.show(item), what, example)
    end
  end
  return chosen
end
