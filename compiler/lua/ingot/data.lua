-- Checks and flattens the rows that a model's `data` function returns.
local check = require "ingot.check"

local data = {}

---Appends the numbers in a row, however they are nested.
---@param row any
---@param field Field
---@param elements number[]
---@param depth integer
---@return string? problem
local function flatten(row, field, elements, depth)
  if check.is_plain(row) and depth < 8 then
    for index = 1, #row do
      local problem = flatten(row[index], field, elements, depth + 1)
      if problem then
        return problem
      end
    end
  elseif type(row) ~= "number" then
    return check.show(row) .. " is not a number"
  elseif field.dtype == "int" and not (math.tointeger(row) and row >= -2 ^ 31 and row < 2 ^ 31) then
    return row .. " is not a 32-bit integer"
  else
    elements[#elements + 1] = row
  end
end

---@param rows any
---@param field Field
---@param name string
---@return number[]
local function column(rows, field, name)
  local size, elements = 1, {}
  for _, extent in ipairs(field.shape) do
    size = size * extent
  end
  for index, row in ipairs(check.list(rows, "the " .. name)) do
    local problem = flatten(row, field, elements, 0)
    if problem then
      check.fail("row %d of the %s: %s", index, name, problem)
    elseif #elements ~= index * size then
      local count, shape = #elements - (index - 1) * size, check.shape_text(field.shape)
      check.fail("row %d of the %s has %d numbers, but the model needs %d for %s", index, name, count, size, shape)
    end
  end
  return elements
end

---Calls the `data` function, which returns a list of input rows and one of target rows, or keyed tables of such lists.
---@param make function
---@param entry Entry
---@param ... string its argument, if it gets one
---@return { rows: integer, arrays: number[][] }
function data.collect(make, entry, ...)
  local given, count, arrays = { make(...) }, nil, {}
  for position, what in ipairs { "input", "target" } do
    local list = position == 1 and entry.inputs or entry.has_loss and entry.targets or {}
    for _, field in ipairs(list) do
      check.that(
        check.is_plain(given[position]),
        "must return the %s rows as result %d, not %s",
        what,
        position,
        check.show(given[position])
      )
      local name, rows = field.name or what, given[position]
      if field.key then
        rows = rows[field.key]
      end
      arrays[#arrays + 1] = column(rows, field, name)
      count = count or #rows
      check.that(#rows > 0, "the %s has no rows", name)
      check.that(#rows == count, "the %s has %d rows, but the first input has %d", name, #rows, count)
    end
  end
  return { rows = count, arrays = arrays }
end

return data
