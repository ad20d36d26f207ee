-- What a script is told from outside: its arguments, its configuration, and JSON files.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"

---@class nn
local nn = library.nn

---@class Argument
---@field name string
---@field text string its value, as -D would give it
---@field is_given boolean by -D or by the weights

---@type table<string, Argument>
local declared_arguments = {}
local asked_for_config = false
---@type string?
local config_text

local settings = {}

---Of the sound that an imported layer is for.
---@type integer?
settings.sample_rate = nil

---As tonumber, but nil for what that would wrap around or make infinite.
---@param text string
---@return number?
local function to_number(text)
  local number = tonumber(text)
  local wraps = #(text:match "^%s*[-+]?0[xX]0*(%x+)%s*$" or "") >= 16
  return number and not wraps and -math.huge < number and number < math.huge and number or nil
end

---@param name string
---@param text string
---@param default number|string|boolean
---@return number|string|boolean
local function parse_argument(name, text, default)
  local value, needed
  if type(default) == "string" then
    value = text
  elseif type(default) == "boolean" then
    value, needed = ({ ["true"] = true, ["false"] = false, ["1"] = true, ["0"] = false })[text], "true or false"
  elseif math.type(default) == "integer" then
    value, needed = to_number(text) and math.tointeger(to_number(text)), "a whole number"
  else
    value, needed = to_number(text) and to_number(text) + 0.0, "a number"
  end
  check.that(value ~= nil, "-D %s=%s: %s must be %s, like its default %s", name, text, name, needed, default)
  return value --[[@as number|string|boolean]]
end

---The fewest digits that give a number back.
---@param value any
---@return string
local function to_text(value)
  if math.type(value) ~= "float" then
    return tostring(value)
  end
  local short = ("%.15g"):format(value)
  return tonumber(short) == value and short or ("%.17g"):format(value)
end

---Settings that `-D NAME=VALUE` overrides, or else the weights that were trained under one. A default gives its type.
---@generic T: table
---@param defaults T
---@return T
function nn.args(defaults)
  check.that(check.is_plain(defaults), "takes a table of defaults, as in { hidden = 128 }")
  local given, arguments = {}, {}
  for _, defines in ipairs { core.carried_defines, core.defines } do
    for _, define in ipairs(defines) do
      local name, text = define:match "^([^=]*)=(.*)$"
      given[name or ""] = text
    end
  end
  for name, value in pairs(defaults) do
    local kind = type(value)
    check.that(type(name) == "string", "each argument needs a name, as in { hidden = 128 }")
    check.that(
      kind == "number" or kind == "string" or kind == "boolean",
      "%s must be a number, string or boolean",
      name
    )
    if given[name] then
      value = parse_argument(name, given[name], value)
    end
    arguments[name] = value
    declared_arguments[name] = { name = name, text = to_text(value), is_given = given[name] ~= nil }
  end
  return arguments
end

---JSON with sorted keys and no spaces, so that equal configurations are equal texts.
---@param value any as core.read_json gives it
---@return string
local function to_json(value)
  if type(value) == "string" then
    local escaped = value:gsub('[%c"\\]', function(character)
      return ("\\u%04x"):format(character:byte())
    end)
    return '"' .. escaped .. '"'
  elseif math.type(value) == "float" then
    local special = value ~= value and "NaN" or value == math.huge and "Infinity" or value == -math.huge and "-Infinity"
    return special or (to_text(value):gsub("^-?%d+$", "%0.0"))
  elseif type(value) ~= "table" then
    return value == nil and "null" or tostring(value)
  end
  local items, length = {}, 0
  for key, item in pairs(value) do
    if type(key) == "string" then
      items[#items + 1] = to_json(key) .. ":" .. to_json(item)
    else
      length = math.max(length, key)
    end
  end
  for index = 1, length do
    items[index] = to_json(value[index])
  end
  return (length > 0 and "[%s]" or "{%s}"):format(table.concat(items, ","))
end

---The configuration that came with the weights or, if there is none, `fallback`. -D overrides the entries that
---`fallback` has.
---@param fallback table<string, number|string|boolean>
---@return table<string, any>
function nn.config(fallback)
  local arguments = nn.args(fallback)
  asked_for_config = true
  if not (core.config or core.carried_config) then
    return arguments
  end
  local source = core.config or "the configuration in the weights"
  local config = core.config and core.read_json(core.config) or core.parse_json(core.carried_config, source)
  check.that(check.is_plain(config), "%s must hold an object", source)
  config_text = to_json(config)
  for name, value in pairs(arguments) do
    if declared_arguments[name].is_given then
      config[name] = value
    end
    declared_arguments[name].text = type(config[name]) == "table" and "" or to_text(config[name])
  end
  return config
end

---Reads a JSON file, whose path is relative to the script's folder. A null is nil.
---@param path string
---@return any
function nn.read_json(path)
  check.that(type(path) == "string", "the path must be a string, not %s", check.show(path))
  return core.read_json(path)
end

---Fails if a -D names nothing that the script declared.
function settings.check_defines()
  for _, define in ipairs(core.defines) do
    local name = define:match "^([^=]+)="
    check.that(name, "-D %s: expected NAME=VALUE", define)
    if not declared_arguments[name] then
      check.fail(
        "-D %s: the script has no argument '%s'%s",
        define,
        name,
        check.suggestion(name, declared_arguments, true)
      )
    end
  end
end

---@return boolean asked whether the script calls nn.config
---@return string? json what that gave it, unless it was the fallback
function settings.config()
  return asked_for_config, config_text
end

---Those that a file's metadata can hold, sorted by name.
---@return Argument[]
function settings.arguments()
  local list = {}
  for name, argument in pairs(declared_arguments) do
    local text = name .. argument.text
    list[#list + 1] = utf8.len(text) and not text:find "%c" and argument or nil
  end
  return list
end

return settings
