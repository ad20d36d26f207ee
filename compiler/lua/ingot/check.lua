-- Checks of what a script passes in. A failure gives the cause alone: the host adds the line and the layer.
local core = require "ingot.core"

local check = {}

---The default of an option that has none: such an option is nil unless it is given.
check.NONE = setmetatable({}, { __name = "none" })

---@param format string
---@param ... any
function check.fail(format, ...)
  error(format:format(...), 0)
end

---@param condition any
---@param format string
---@param ... any
function check.that(condition, format, ...)
  if not condition then
    check.fail(format, ...)
  end
end

---@param shape Shape
---@return string text such as "[100, 128]"
function check.shape_text(shape)
  return "[" .. table.concat(shape, ", ") .. "]"
end

---Whether a value is a table with no metatable, as opposed to a layer, a parameter or the like.
---@param value any
---@return boolean
function check.is_plain(value)
  return type(value) == "table" and getmetatable(value) == nil
end

---A value as a message shows it.
---@param value any
---@return string
function check.show(value)
  local kind = type(value)
  if kind == "string" then
    return '"' .. value:sub(1, 40):gsub("%c", " ") .. '"'
  elseif core.is_tensor(value) then
    return "a tensor " .. check.shape_text(core.sizes(value))
  elseif kind == "table" or kind == "function" or kind == "userdata" then
    local metatable = getmetatable(value)
    local name = type(metatable) == "table" and metatable.__name or kind
    return (name:find "^[aeio]" and "an " or "a ") .. name
  end
  return tostring(value)
end

---Edits between two words, where swapping neighbours is one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    local row = { [0] = i }
    rows[i] = row
    for j = 1, #b do
      if i == 0 then
        row[j] = j
      else
        row[j] = math.min(row[j - 1] + 1, rows[i - 1][j] + 1, rows[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
        if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
          row[j] = math.min(row[j], rows[i - 2][j - 2] + 1)
        end
      end
    end
  end
  return rows[#a][#b]
end

---Suggests the key of `known` that is nearest to a word.
---@param word any
---@param known table
---@param always? boolean suggest one however far it is
---@return string text " (did you mean 'bias'?)", or ""
function check.suggestion(word, known, always)
  word = tostring(word):sub(1, 64):lower()
  local stem = word:match "^(..-)_?loss$" or word -- PyTorch's losses have a suffix that Ingot's lack
  local best, least = nil, always and math.huge or math.max((#word + 1) // 4, 1) + 1
  for key in pairs(known) do
    if type(key) == "string" then
      local edits = math.min(distance(word, key:lower()), distance(stem, key:lower()))
      if edits < least then
        best, least = key, edits
      end
    end
  end
  return best and (" (did you mean '%s'?)"):format(best) or ""
end

---Fills in a table of keyword options. An option whose default is a boolean must be one; others are the caller's to
---check.
---@param given table?
---@param defaults table<string, any>
---@return table<string, any>
function check.options(given, defaults)
  if given ~= nil and not check.is_plain(given) then
    check.fail(
      "options go in a table, as in { %s = ... }, but got %s",
      pairs(defaults)(defaults) or "name",
      check.show(given)
    )
  end
  local options = {}
  for key, default in next, defaults do
    if not rawequal(default, check.NONE) then
      options[key] = default
    end
  end
  for key, value in pairs(given or {}) do
    if type(key) ~= "string" then
      check.fail("options need names, but %s has none", check.show(value))
    elseif defaults[key] == nil then
      check.fail("unknown option '%s'%s", key, check.suggestion(key, defaults, true))
    elseif type(defaults[key]) == "boolean" and type(value) ~= "boolean" then
      check.fail("%s must be true or false, not %s", key, check.show(value))
    end
    options[key] = value
  end
  return options
end

---A number that is not NaN, within inclusive bounds.
---@param value any
---@param name string
---@param least? number
---@param most? number
---@return number
function check.number(value, name, least, most)
  if type(value) ~= "number" or value ~= value then
    check.fail("%s must be a number, not %s", name, check.show(value))
  elseif least and most and (value < least or value > most) then
    check.fail("%s must be from %s to %s, not %s", name, least, most, value)
  elseif least and value < least then
    check.fail("%s must be at least %s, not %s", name, least, value)
  end
  return value
end

---A whole number, which may be written as a float (`784 / 2`), within inclusive bounds.
---@param value any
---@param name string
---@param least? integer
---@param most? integer
---@return integer
function check.integer(value, name, least, most)
  local whole = type(value) == "number" and math.tointeger(value)
  if not whole then
    check.fail("%s must be a whole number, not %s", name, check.show(value))
  end
  return check.number(whole, name, least, most) --[[@as integer]]
end

---A whole number from 1 to 2^31 - 1.
---@param value any
---@param name string
---@return integer
function check.size(value, name)
  local size = check.integer(value, name, 1)
  check.that(size <= 0x7fffffff, "%s is too large: %d is over 2147483647", name, size)
  return size
end

---@generic T
---@param value T
---@param name string
---@param choices string[]
---@return T
function check.choice(value, name, choices)
  for _, choice in ipairs(choices) do
    if value == choice then
      return value
    end
  end
  error(('%s must be one of "%s", not %s'):format(name, table.concat(choices, '", "'), check.show(value)), 0)
end

---A list with no holes and no named keys.
---@param value any
---@param name string
---@return any[]
function check.list(value, name)
  if not check.is_plain(value) then
    check.fail("%s must be a list, not %s", name, check.show(value))
  end
  local count = 0
  for _ in next, value do
    count = count + 1
  end
  for index = 1, count do
    if value[index] == nil then
      for key in pairs(value) do
        check.that(
          math.type(key) == "integer" and key > 0,
          "%s must be a list, but has the key %s",
          name,
          check.show(key)
        )
      end
      check.fail("%s has a hole: item %d is nil", name, index)
    end
  end
  return value
end

---Whole numbers given either as one list or as several arguments.
---@param name string
---@param ... integer|integer[]
---@return integer[]
function check.integers(name, ...)
  local count, values, result = select("#", ...), { ... }, {}
  if count == 1 and check.is_plain(...) then
    values = check.list(..., name)
    count = #values
  end
  for index = 1, count do
    local value = values[index]
    result[index] = math.type(value) == "integer" and value or check.integer(value, "each item of " .. name)
  end
  return result
end

---A shape given either as one list or as several arguments.
---@param ... integer|Shape
---@return Shape
function check.shape(...)
  local shape = check.integers("the shape", ...)
  for _, extent in ipairs(shape) do
    check.size(extent, "an extent")
  end
  return shape
end

---An axis of a tensor of some rank, counted from 0. As in PyTorch, a scalar has the axis 0, or -1.
---@param axis any negative from the end
---@param rank integer
---@return integer
function check.axis(axis, rank)
  axis = check.integer(axis, "an axis")
  local count = math.max(rank, 1)
  if axis < -count or axis >= count then
    check.fail("axis %d is out of range for a tensor of rank %d (axes go from %d to %d)", axis, rank, -count, count - 1)
  end
  return axis % count
end

---Distinct axes, given either as one list or as several arguments.
---@param rank integer
---@param ... integer|integer[]
---@return integer[]
function check.axes(rank, ...)
  local axes, seen = check.integers("the axes", ...), {}
  for index, given in ipairs(axes) do
    local axis = check.axis(given, rank)
    check.that(not seen[axis], "axis %d is repeated", axis)
    axes[index], seen[axis] = axis, true
  end
  return axes
end

---@param a Shape
---@param b Shape
---@return boolean
function check.same_shape(a, b)
  for index = 1, math.max(#a, #b) do
    if a[index] ~= b[index] then
      return false
    end
  end
  return true
end

return check
