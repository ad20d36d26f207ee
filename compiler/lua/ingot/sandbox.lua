-- The globals that scripts get: nothing that reaches outside, and nothing that differs from run to run.
local core = require "ingot.core"

local raw_next, raw_tostring, raw_setmetatable, raw_rep = next, tostring, setmetatable, string.rep
local write, randomseed = print, math.randomseed
local KIND_ORDER = { number = 1, string = 2, boolean = 3 }

---@param a any
---@param b any
---@return boolean
local function precedes(a, b)
  local a_kind, b_kind = KIND_ORDER[type(a)] or 4, KIND_ORDER[type(b)] or 4
  if a_kind ~= b_kind then
    return a_kind < b_kind
  elseif a_kind == 4 and not rawequal(a, b) then
    error("keys that are tables, functions or tensors have no order that repeats from run to run: use a list", 0)
  end
  return a_kind == 3 and b and not a or a_kind < 3 and a < b
end

---@param value any
---@param name string
local function expect_table(value, name)
  if type(value) ~= "table" then
    error(("%s needs a table, not %s"):format(name, core.is_tensor(value) and "a tensor" or type(value)), 0)
  end
end

---@param source table
---@return function, any, any
local function sorted_pairs(source)
  local metatable = getmetatable(source)
  if type(metatable) == "table" and metatable.__pairs then
    return metatable.__pairs(source)
  end
  expect_table(source, "pairs")
  local keys, index = {}, 0
  for key in raw_next, source do
    keys[#keys + 1] = key
  end
  table.sort(keys, precedes)
  return function()
    repeat
      index = index + 1
    until keys[index] == nil or rawget(source, keys[index]) ~= nil
    return keys[index], rawget(source, keys[index])
  end,
    source,
    nil
end

-- The library shares these with scripts.
_G.pairs = sorted_pairs
string.dump = nil -- luacheck: ignore 122
---@diagnostic disable-next-line: duplicate-set-field
string.rep = function(text, count, separator) -- luacheck: ignore 122
  return raw_rep(text, text == "" and (separator or "") == "" and 0 or count, separator)
end
---@diagnostic disable-next-line: duplicate-set-field
math.randomseed = function(seed, stream) -- luacheck: ignore 122
  return randomseed(seed or core.seed, stream or 0)
end

local globals = {}
for name, value in raw_next, _G do
  globals[name] = value
end
globals._G = globals

function globals.next(source, previous)
  expect_table(source, "next")
  local least
  for key in raw_next, source do
    if (previous == nil or precedes(previous, key)) and (least == nil or precedes(key, least)) then
      least = key
    end
  end
  return least, rawget(source, least)
end

---@param list table
---@param index integer
---@return integer?, any
local function next_item(list, index)
  local value = list[index + 1]
  if value ~= nil then
    return index + 1, value
  elseif rawlen(list) > index or rawget(list, index + 2) ~= nil then
    error(("the list has a hole: item %d is nil"):format(index + 1), 0)
  end
end

function globals.ipairs(list)
  expect_table(list, "ipairs")
  return next_item, list, 0
end

local serials, serial_count = raw_setmetatable({}, { __mode = "k" }), 0

-- An address would differ between runs.
function globals.tostring(value)
  local text = raw_tostring(value)
  local name = type(value) ~= "string" and text:match "^(.*): 0x%x+$"
  if name and not serials[value] then
    serial_count = serial_count + 1
    serials[value] = serial_count
  end
  return name and ("%s: %d"):format(name, serials[value]) or text
end

function globals.print(...)
  local words = table.pack(...)
  for index = 1, words.n do
    words[index] = globals.tostring(words[index])
  end
  write(table.concat(words, "\t") .. "\n")
end

function globals.setmetatable(value, metatable)
  expect_table(value, "setmetatable")
  return raw_setmetatable(value, metatable)
end

-- No limit could stop a handler that ran before the stack unwound.
function globals.xpcall(body, handler, ...)
  local results = table.pack(pcall(body, ...))
  if results[1] then
    return table.unpack(results, 1, results.n)
  end
  return false, handler(results[2])
end

local HINTS = { nn = 'local nn = require "ingot.nn"', F = 'local F = require "ingot.functional"' }
local WITHHELD = " collectgarbage coroutine debug dofile io load loadfile os package warn "

return raw_setmetatable(globals, {
  __index = function(_, name)
    name = raw_tostring(name)
    if WITHHELD:find(" " .. name .. " ", 1, true) then
      error(("'%s' is not available to a model script"):format(name), 0)
    end
    local hint = HINTS[name] and ": add " .. HINTS[name] or require("ingot.check").suggestion(name, globals)
    error(("undefined global '%s'%s"):format(name, hint), 0)
  end,
})
