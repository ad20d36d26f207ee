-- Optional arguments as Python takes them: the first few by position, the rest by name in a last table.
local check = require "ingot.check"

---@param value any
---@return boolean
local function is_options(value)
  return check.is_plain(value) and value[1] == nil
end

---@param order string[] the options that may be given by position
---@param defaults table<string, any> as for `check.options`
---@param ... any
---@return table<string, any>
return function(order, defaults, ...)
  local values, count, given = { ... }, select("#", ...), {}
  if is_options(values[count]) then
    for key, value in pairs(values[count]) do
      given[key] = value
    end
    count = count - 1
  end
  for index = 1, count do
    local key, value = order[index], values[index]
    if value ~= nil then
      check.that(key, "got a surplus argument, %s: options go in a last table, by name", check.show(value))
      check.that(given[key] == nil, "%s is given twice", key)
      given[key] = value
    end
  end
  return check.options(given, defaults)
end
