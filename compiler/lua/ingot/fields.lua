-- Inputs, targets and outputs: one alone or several by key, and the names that reach C.
local check = require "ingot.check"
local core = require "ingot.core"

---@class Field
---@field key? string
---@field storage? NarrowType of ints
---@field scale? number of quantized ones, as is the next
---@field zero_point? integer
---@field was_float? boolean as in model/field.h
---@field role? string of its port
---@field name? string as messages and files have it: "input", "target.price", "update.input.state"
---@field declaration? Field what nn.float or nn.int gave the script
---@field columns? string[] of a table, one for each element
---@field class_names? string[]
---@field standardize? boolean
---@field output? table<string, string> of a target: the outputs that are in its units, and what each says of it
---@field output_key? string the one of those that is its value
---@field feature_axis? integer of the row, from 0
---@field time_axis? integer for one step of a stream, the axis of the whole row that it lacks
---@field per_call? boolean of an input: a stream takes one for each call
---@field per_hop? integer of a stream's output: its steps for each hop
---@field resize? integer
---@field file? FilePort

---As in model/field.h.
---@class FilePort
---@field name string
---@field key string
---@field type? string of an output
---@field shape? Shape if a row is all of it
---@field count_key? string
---@field counted_axis? integer

---@class FloatOptions
---@field per_call? boolean
---@field columns? string[]
---@field standardize? boolean
---@field output? string|table<string, string>
---@field feature_axis? integer
---@field resize? integer

---@class IntOptions
---@field per_call? boolean
---@field columns? string[]
---@field classes? integer|string[]

local metatable = { __name = "declaration of a row" }

-- NAME.h is on the include path, where it would hide one of these from the runtime or from the caller's own code.
local HEADERS = [[ alloca arm_bf16 arm_fp16 arm_neon assert complex ctype endian errno fcntl features fenv float
  inttypes io iso646 limits locale malloc math mm3dnow mm_malloc process pthread sched setjmp signal stdalign stdarg
  stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string strings tgmath threads time uchar unistd wchar wctype
  windows ]]

-- The C library has a NAME_init or a NAME_load for each of these, and for the types of pthread.h.
local LIBRARY_PREFIXES = [[ aio atomic cnd fanotify inet6_opt inet6_option inet6_rth inotify mtx obstack
  posix_spawn_file_actions posix_spawnattr res sem ]]

-- How the macros of NAME.h go on after the name, as patterns.
local OWN_MACROS = {
  "ALIGNMENT",
  "BATCH",
  "MODEL_H",
  "SAMPLE_RATE",
  ".*STREAM_CAPACITY",
  ".*STREAM_LATENCY",
  ".*STREAM_.*HOP",
  "%u+_BYTES",
  ".+_COUNT",
  ".+_SIZE",
  ".+PUT.*_SCALE",
  ".+_ZERO_POINT",
}

local fields = {}

---@param name string
---@return boolean
local function is_identifier(name)
  return name:find "^%a[%w_]*$" ~= nil and not (name:lower() .. "_"):find "^ingot_"
end

---@param name string an identifier
---@return string? problem
local function clash_of_model_name(name)
  local lower = name:lower()
  if HEADERS:find("%s" .. lower .. "%s") or lower:find "intrin$" then
    return ("its header would hide <%s.h>"):format(lower)
  elseif LIBRARY_PREFIXES:find("%s" .. name .. "%s") or name:find "^pthread_" then
    return ("the C library's functions start with %s_"):format(name)
  end
end

---@param name string
---@return boolean
function fields.is_model_name(name)
  return is_identifier(name) and not clash_of_model_name(name)
end

---@param name any
---@param what string
function fields.check_model_name(name, what)
  check.that(
    type(name) == "string" and is_identifier(name),
    "%s must be a C identifier that starts with a letter, and not with ingot: not %s",
    what,
    check.show(name)
  )
  check.that(fields.is_model_name(name), "%s cannot be '%s': %s", what, name, clash_of_model_name(name))
end

---A key becomes a member of a struct, in a header that C++ reads too.
---@param key any
---@param what string
function fields.check_key(key, what)
  check.that(type(key) == "string", "several %ss go in a table with names, as in { a = ..., b = ... }", what)
  check.that(key:find "^%a[%w_]*$", "the %s %s needs a name that is a C identifier", what, check.show(key))
  check.that(not core.reserved_as(key), "the %s '%s' needs a name that is not %s", what, key, core.reserved_as(key))
end

---A key that is like a name from a file, whatever that holds.
---@param name string
---@return string
function fields.key_like(name)
  local key = name:gsub("[^%w_]", "_")
  key = key:find "^%a" and key or "x" .. key
  return not core.reserved_as(key) and key or not core.reserved_as(key .. "_") and key .. "_" or "x" .. key
end

---Fails if a key is spelled like one of the model's own macros.
---@param routine Routine
---@param name string the model's
function fields.check_keys_against_name(routine, name)
  local keys = { table.unpack(routine.metrics or {}) }
  for _, list in ipairs { routine.inputs, routine.outputs or {}, routine.targets or {} } do
    for _, field in ipairs(list) do
      keys[#keys + 1] = field.key
    end
  end
  for _, key in ipairs(keys) do
    for _, macro in ipairs(OWN_MACROS) do
      if key:find("^" .. name:upper() .. "_" .. macro .. "$") then
        check.fail("the key '%s' is spelled like a macro of %s.h: rename it, or the model with --name", key, name)
      end
    end
  end
end

local OPTIONS = {
  float = { columns = check.NONE, standardize = false, output = check.NONE, feature_axis = -1, resize = check.NONE },
  int = { columns = check.NONE, classes = check.NONE },
  narrow = { columns = check.NONE, classes = check.NONE, resize = check.NONE },
}
for _, options in pairs(OPTIONS) do
  options.per_call = false
end

---@param given any
---@param what string
---@return string[]
local function name_list(given, what)
  local names, seen = {}, {}
  for index, name in ipairs(check.list(given, what)) do
    local is_name = type(name) == "string" and name ~= "" and utf8.len(name) and not name:find "\0"
    check.that(is_name, "%s must be a list of names, but has %s", what, check.show(name))
    check.that(not seen[name], "%s has '%s' twice", what, name)
    names[index], seen[name] = name, true
  end
  return names
end

---@param field Field
---@param given any the key of an output, or a table from such keys to their meanings
local function name_outputs(field, given)
  given = type(given) == "string" and { [given] = "value" } or given
  check.that(check.is_plain(given), 'output must be a key, or a table such as { mean = "value", sigma = "deviation" }')
  field.output = {}
  for key, meaning in pairs(given) do
    fields.check_key(key, "output")
    field.output[key] =
      check.choice(meaning, "output." .. key, { "value", "deviation", "variance", "log_deviation", "log_variance" })
    field.output_key = field.output_key or meaning == "value" and key or nil
  end
end

---@param field Field
---@param options table<string, any>
local function add_data_options(field, options)
  local shape, size = field.shape, 1
  for _, extent in ipairs(shape) do
    size = size * extent
  end
  field.columns = options.columns and name_list(options.columns, "columns")
  if field.columns and #field.columns ~= size then
    check.fail("columns has %d names, but a row of %s needs %d", #field.columns, check.shape_text(shape), size)
  end
  field.class_names = check.is_plain(options.classes) and name_list(options.classes, "classes") or nil
  field.classes = options.classes and check.size(field.class_names and #field.class_names or options.classes, "classes")
  field.standardize, field.per_call = options.standardize, options.per_call
  if options.output ~= nil then
    name_outputs(field, options.output)
  end
  field.feature_axis = options.feature_axis and check.axis(options.feature_axis, math.max(#shape, 1))
  if options.resize then
    check.that(#shape >= 2, "resize needs the shape of an image, such as { 3, 224, 224 }")
    local across = #shape == 3 and shape[1] > 3 and shape[3] <= 3 and 2 or #shape
    field.resize = check.integer(options.resize, "resize", math.max(shape[across], shape[across - 1]), 65536)
  end
end

---@param dtype Dtype|NarrowType
---@param ... any a shape, then perhaps options
---@return Field
function fields.declare(dtype, ...)
  local arguments, options = table.pack(...), nil
  if arguments.n > 1 and check.is_plain(arguments[arguments.n]) then
    options, arguments.n = arguments[arguments.n], arguments.n - 1
  end
  options = check.options(options, OPTIONS[dtype] or OPTIONS.narrow)
  local shape = check.shape(table.unpack(arguments, 1, arguments.n))
  check.that(#shape < core.max_rank, "a row has at most %d axes, not %d", core.max_rank - 1, #shape)
  local field =
    { dtype = OPTIONS[dtype] and dtype or "int", storage = not OPTIONS[dtype] and dtype or nil, shape = shape }
  add_data_options(field, options)
  return setmetatable(field, metatable)
end

---The constants that each tensor was last quantized or dequantized with, which its port then shows.
---@type table<Tensor, { scale: number, zero_point: integer }>
fields.quantizations = setmetatable({}, { __mode = "k" })

---Notes how the ints of a port are stored, and what they stand for.
---@param field Field
---@param value Tensor
---@return Field field
function fields.describe_ints(field, value)
  local storage, quantization = core.storage(value), fields.quantizations[value]
  if storage ~= value:dtype() then
    field.storage = storage --[[@as NarrowType]]
    field.scale, field.zero_point = quantization and quantization.scale, quantization and quantization.zero_point
  end
  return field
end

---@param role string
---@param key string?
---@param prefix string? of the name
---@param like Field
---@return Field
function fields.new(role, key, prefix, like)
  local field = {}
  for name, value in next, like do
    field[name] = value
  end
  field.role, field.key, field.name = role, key, (prefix or "") .. (key and role .. "." .. key or role)
  return field
end

---A declaration, or a keyed table of them, as a list sorted by key.
---@param declared any
---@param what "input"|"target"
---@param prefix string of their names
---@return Field[]
function fields.list(declared, what, prefix)
  local is_keyed = check.is_plain(declared) and type(declared[1]) ~= "number" and next(declared) ~= nil
  local list = {}
  for key, field in pairs(is_keyed and declared or { declared }) do
    if getmetatable(field) ~= metatable then
      check.fail("the %s must be declared with nn.float { ... } or nn.int { ... }, not %s", what, check.show(field))
    elseif is_keyed then
      fields.check_key(key, what)
    end
    list[#list + 1] = fields.new(what, is_keyed and tostring(key) or nil, prefix, field)
    list[#list].declaration = field
  end
  return list
end

---@param field Field
---@param value Tensor
---@return Port
function fields.port(field, value)
  return { role = field.role, key = field.key, value = value }
end

---Values in the order of a list of fields, as a script sees them: one alone, or a keyed table.
---@generic T
---@param list Field[]
---@param values T[]
---@return T|table<string, T>
function fields.pack(list, values)
  if not (list[1] and list[1].key) then
    return values[1]
  end
  local keyed = {}
  for index, field in ipairs(list) do
    keyed[field.key] = values[index]
  end
  return keyed
end

return fields
