-- Finds in a script's text the calls whose result goes to `or`. After a tensor Lua never evaluates the other side, so
-- `x:lt(0) or x:gt(3)` leaves no unused comparison behind, and only the text shows it.

---An expression that is being read, at one depth of brackets.
---@class Operand
---@field callee string|false|nil what its brackets call: false if that has no name, nil if they only group
---@field line? integer its first
---@field chosen? boolean it follows `and`, as in `causal and a or b`, so the `or` can be reached
---@field last? string the function whose call ends it so far
---@field operators? boolean it has a bitwise operator

local OPERATORS = { "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not" }

---The tokens that no operand reaches across.
---@type table<string, boolean>
local BOUNDARIES = {}
for token in (", ; = do else elseif end for function if in local repeat return then until while"):gmatch "%S+" do
  BOUNDARIES[token] = true
end

local alternatives = {}

---@param text string
---@param start integer of the opening quote
---@return integer last
local function end_of_quoted(text, start)
  local stops = "[\\" .. text:sub(start, start) .. "]"
  local stop = text:find(stops, start + 1)
  while stop and text:sub(stop, stop) == "\\" do
    stop = text:find(stops, stop + 2)
  end
  return stop or #text
end

---@param text string
---@param start integer
---@return integer last
---@return string? token nil for a comment, and a quotation mark for any string
local function scan(text, start)
  local is_comment = text:sub(start, start + 1) == "--" or start == 1 and text:find "^#"
  local level = text:match(is_comment and "^%-%-%[(=*)%[" or "^%[(=*)%[", start)
  if level then
    return select(2, text:find("]" .. level .. "]", start, true)) or #text, not is_comment and '"' or nil
  elseif is_comment then
    return (text:find("[\r\n]", start) or #text + 1) - 1, nil
  elseif text:find("^[\"']", start) then
    return end_of_quoted(text, start), '"'
  end
  local token = text:match("^[%w_]+", start) or text:match("^[=~<>]=", start) or text:sub(start, start)
  return start + #token - 1, token
end

---Iterates over the tokens, each with its line.
---@param text string
---@return fun(): string?, integer?
local function tokens(text)
  local position, line, line_end = 1, 1, text:find "\n"
  return function()
    local start = text:find("%S", position)
    while start do
      while line_end and line_end < start do
        line, line_end = line + 1, text:find("\n", line_end + 1)
      end
      local last, token = scan(text, start)
      position = last + 1
      if token then
        return token, line
      end
      start = text:find("%S", position)
    end
  end
end

---@param found table<string, boolean>
---@param operand Operand
---@param line integer of the `or`
local function record(found, operand, line)
  for _, name in ipairs(operand.operators and OPERATORS or { operand.last }) do
    for each = operand.line or line, line do
      found[each .. " " .. name] = true
    end
  end
end

---@param previous string the token before a bracket
---@return string|false|nil callee
local function callee_of(previous)
  if BOUNDARIES[previous] or previous == "and" or previous == "or" or previous == "not" then
    return nil
  elseif previous:find "^[%a_]" then
    return previous
  elseif previous:find '^[])}"]' then
    return false
  end
end

---@param text string valid Lua
---@return table<string, boolean> found keyed by a line, a space and a function's name
function alternatives.find(text)
  ---@type Operand[]
  local open = { {} }
  local found, previous = {}, ";"
  for token, line in tokens(text:find "%f[%w_]or%f[^%w_]" and text or "") do
    local operand = open[#open]
    if token == "or" and not operand.chosen then
      record(found, operand, line)
    end
    if BOUNDARIES[token] or token == "or" or token == "and" then
      open[#open] = { callee = operand.callee, chosen = token == "and" }
    elseif token:find "^[])}]" and #open > 1 then
      local outer = open[#open - 1]
      open[#open] = nil
      if token == ")" and operand.callee == nil and not operand.chosen then
        outer.last, outer.operators = operand.last, outer.operators or operand.operators
      else
        outer.last = operand.callee or nil
      end
    else
      operand.line, operand.last = operand.line or line, nil
      operand.operators = operand.operators or token:find "^[&|~]$" ~= nil
      if token:find "^[[({]" then
        open[#open + 1] = { callee = token ~= "[" and callee_of(previous) }
      end
    end
    previous = token
  end
  return found
end

return alternatives
