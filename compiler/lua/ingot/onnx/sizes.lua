-- What a command says of a file's inputs: their shapes, which are constants, and which are states.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local library = require "ingot.library"
local ports = require "ingot.onnx.ports"
local registry = require "ingot.onnx.registry"
local values = require "ingot.onnx.values"

local nn = library.nn

---@class FileInput
---@field link Link
---@field key string
---@field dimensions (integer|string|false)[]? as they are declared
---@field shape Shape in which the first extent may still be OPEN
---@field is_open boolean whether the file leaves the first extent open
---@field is_told? boolean whether --shape or -D gives it
---@field array_rows? integer the first extent of its array
---@field is_stacked? boolean whether its array has an axis more
---@field constant? Known
---@field is_kept? boolean whether that stays a port too, since a model needs one
---@field state? integer the output that it is given in the next call
---@field variable? Tensor that holds that

local OPEN = -1
local MOST_STATE_VALUES = 4194304 -- that are looked at

local sizes = {}

---@param names string[]
---@return string[] keys distinct ones
function sizes.keys_of(names)
  local keys, taken = {}, {}
  for position, name in ipairs(names) do
    local key = fields.key_like(name)
    while taken[key] do
      key = key .. "_"
    end
    keys[position], taken[key] = key, true
  end
  return keys
end

---@param names string[]
---@param name string as the file has it, or as a key
---@return integer?
local function position_of(names, name)
  for _, list in ipairs { names, sizes.keys_of(names) } do
    for position, known in ipairs(list) do
      if known == name then
        return position
      end
    end
  end
end

---The text of each setting that is a prefix and then an input's name, by the input's position.
---@param names string[]
---@param option? string "shape" or "state", which is the prefix
---@param takes? fun(position: integer): boolean without an option, which inputs a -D may name
---@return table<integer, string>
local function settings(names, option, takes)
  local texts = {}
  for _, defines in ipairs { core.carried_defines, core.defines } do
    for _, define in ipairs(defines) do
      local setting, name = define:match("^(" .. (option and option .. "%." or "") .. "([^=]*))=")
      local position = name and (name == "" and #names == 1 and 1 or position_of(names, name))
      if name and option and not position then
        check.fail("--%s: the inputs are %s, and '%s' is none of them", option, table.concat(names, ", "), name)
      elseif position and (not takes or takes(position)) then
        texts[position] = nn.args({ [setting] = "" })[setting]
      end
    end
  end
  return texts
end

---@param text string
---@param option string
---@return number[]
local function numbers_in(text, option)
  local numbers = {}
  for word in (text:match "^%s*[[(]?(.-)[])]?%s*$" .. ","):gmatch "%s*(.-)%s*," do
    numbers[#numbers + 1] = tonumber(word) or ({ ["true"] = 1, ["false"] = 0 })[word]
    check.that(word == "" or tonumber(word) or word == "true" or word == "false", "%s: '%s' is no number", option, word)
  end
  return numbers
end

---@param input FileInput
---@return string
local function declared_text(input)
  local texts = {}
  for axis, dimension in ipairs(input.dimensions or {}) do
    texts[axis] = dimension or "?"
  end
  return check.shape_text(texts)
end

---@param input FileInput
---@param shape Shape
---@return boolean
local function agrees(input, shape)
  for axis, extent in ipairs(input.shape) do
    if extent ~= OPEN and extent ~= shape[axis] then
      return false
    end
  end
  return not input.dimensions or #shape == #input.shape
end

---The declared shape, with what -D and --shape fix.
---@param input FileInput
---@param text string?
local function read_shape(input, text)
  for axis, dimension in ipairs(input.dimensions or {}) do
    local extent = math.type(dimension) and math.tointeger(dimension) or OPEN
    for _, name in ipairs(extent == OPEN and { ("%s_%d"):format(input.key, axis - 1), dimension or nil } or {}) do
      local given = nn.args({ [name] = OPEN })[name]
      extent = extent == OPEN and given ~= OPEN and check.integer(given, "-D " .. name, 0) or extent
    end
    input.shape[axis] = extent
  end
  if text then
    local shape = numbers_in(text, "--shape")
    for axis, extent in ipairs(shape) do
      shape[axis] = check.integer(extent, "--shape: each extent", 0, 0x7fffffff)
    end
    local complaint = "--shape: the input '%s' is %s, which %s does not fit"
    check.that(agrees(input, shape), complaint, input.link.name, declared_text(input), check.shape_text(shape))
    input.shape, input.dimensions = shape, input.dimensions or shape
  end
  input.is_told = input.is_open and (input.shape[1] or OPEN) ~= OPEN
end

---@param input FileInput
---@param numbers number[]
---@return Known
local function constant_of(input, numbers)
  local dtype = values.supported_type(input.link.type.tensor_type.elem_type)
  local shape = #input.shape == 1 and input.shape[1] == OPEN and { #numbers } or input.shape
  local is_sized = (input.dimensions or #numbers == 1) and math.min(0, table.unpack(shape)) == 0
  local complaint = "the input '%s' is %s, but is given %d numbers"
  check.that(is_sized and values.count(shape) == #numbers, complaint, input.link.name, declared_text(input), #numbers)
  local constant = values.generate(dtype, shape, function(index)
    local number = numbers[index + 1]
    check.that(dtype ~= "int" or number % 1 == 0, "the input '%s' takes whole numbers, not %s", input.link.name, number)
    return dtype == "int" and number >= 2.0 ^ 63 and math.maxinteger or number
  end)
  constant.storage, input.shape = ports.narrow(input.link), shape
  return constant
end

---Takes the open sizes from an array, which may have an axis more. Numbers that are needed at import are compiled in.
---@param input FileInput
---@param is_only boolean
local function read_array(input, is_only)
  local shape, numbers = core.given_array(input.link.name, input.key, is_only, values.LIMIT)
  if not shape then
    return
  end
  local inner = { table.unpack(shape, 2) }
  input.array_rows = shape[1]
  if agrees(input, shape) or numbers and #numbers == 1 and #input.shape == 0 and input.link.uses.import then
    input.shape, input.dimensions = input.dimensions and #input.shape == 0 and {} or shape, input.dimensions or shape
    local has_no_rows = shape[1] == 0 and input.is_open and is_only
    if numbers and (input.link.uses.import or #numbers == 0 and not has_no_rows) then
      input.constant = constant_of(input, numbers)
    end
    input.shape[1] = has_no_rows and OPEN or input.shape[1]
  elseif #shape > 0 and agrees(input, inner) then
    input.shape, input.is_stacked = inner, true
  end
end

---A state has no port, so an array for it could only be passed over.
---@param input FileInput
local function require_no_start(input)
  local shape, numbers = core.given_array(input.link.name, input.key, false, MOST_STATE_VALUES)
  local is_zeros = not shape or numbers ~= nil
  for _, number in ipairs(numbers or {}) do
    is_zeros = is_zeros and number == 0
  end
  local complaint = "--state: '%s' starts as zeros, but --input has other values for it; leave out one or the other"
  check.that(is_zeros, complaint, input.link.name)
end

---An axis takes the extent that its name has in another input, and a state's that of the first input's first axis.
---@param inputs FileInput[]
local function share_extents(inputs)
  local named, leading = {}, nil
  for _, input in ipairs(inputs) do
    leading = leading or not (input.state or input.constant) and input.shape[1] or nil
    for axis, name in ipairs(input.dimensions or {}) do
      if type(name) == "string" and name:find "^%a" and input.shape[axis] ~= OPEN then
        named[name] = (named[name] or input.shape[axis]) == input.shape[axis] and input.shape[axis] or OPEN
      end
    end
  end
  for _, input in ipairs(inputs) do
    for axis, name in ipairs(input.dimensions or {}) do
      local extent = input.shape[axis] == OPEN and named[name] or input.shape[axis]
      input.shape[axis] = extent == OPEN and input.state and math.max(leading or 1, 1) or extent
    end
  end
end

---@param inputs FileInput[]
---@param first integer the first axis that must have an extent, from 1
---@param cause string
local function require_extents(inputs, first, cause)
  local options = {}
  for _, input in ipairs(inputs) do
    local texts, is_open = {}, not input.dimensions and not input.constant
    for axis, extent in ipairs(input.shape) do
      texts[axis] = extent ~= OPEN and extent or axis < first and 1 or "N"
      is_open = is_open or texts[axis] == "N"
    end
    local shape = input.dimensions and table.concat(texts, ",") or "N,..."
    options[#options + 1] = is_open and ("--shape %s=%s"):format(input.key, shape) or nil
  end
  check.that(#options == 0, "%sthe model has open dimensions: fix them with %s", cause, table.concat(options, " "))
end

---In a file that is taken whole, a first axis is 1 by default only if its name says that it is a batch.
---@param inputs FileInput[]
---@param cause string why it is taken whole
function sizes.require_first_axes(inputs, cause)
  for _, input in ipairs(inputs) do
    local name = tostring(input.dimensions and input.dimensions[1]):lower()
    if input.shape[1] == OPEN and (core.batch == 1 or name:find "batch" or name == "n" or name == "b") then
      input.shape[1] = 1
    end
  end
  require_extents(inputs, 1, cause .. ", and ")
end

---@param graph Graph
---@return FileInput[]
function sizes.read(graph)
  local names, inputs, is_dimension = {}, {}, {}
  for position, link in ipairs(graph.inputs) do
    local _, dimensions = ports.declared(link)
    local is_open = not dimensions or #dimensions > 0 and type(dimensions[1]) ~= "number"
    names[position], inputs[position] =
      link.name, { link = link, dimensions = dimensions, shape = {}, is_open = is_open }
    for _, name in ipairs(dimensions or {}) do
      is_dimension[tostring(name)] = true
    end
  end
  local shapes, states, unsettled = settings(names, "shape"), settings(names, "state"), {}
  local constants = settings(names, nil, function(position)
    local link = graph.inputs[position]
    return (link.uses.import or not link.is_late) and not is_dimension[link.name]
  end)
  for position, key in ipairs(sizes.keys_of(names)) do
    local input, output = inputs[position], states[position]
    input.key = key
    read_shape(input, shapes[position])
    if output then
      local outputs = table.concat(graph.output_names, ", ")
      input.state = position_of(graph.output_names, output)
        or check.fail("--state: the outputs are %s, and '%s' is none of them", outputs, output)
      require_no_start(input)
    elseif constants[position] or math.min(1, table.unpack(input.shape)) == 0 then
      input.constant = constant_of(input, numbers_in(constants[position] or "", "-D " .. key))
    else
      table.insert(unsettled, input)
    end
  end
  local has_port = false
  for _, input in ipairs(unsettled) do
    read_array(input, #unsettled == 1)
    has_port = has_port or not input.constant
  end
  for _, input in ipairs(has_port and {} or unsettled) do
    input.is_kept = not has_port and input.constant:numel() > 0
    has_port = has_port or input.is_kept
  end
  share_extents(inputs)
  require_extents(inputs, 2, "")
  for _, input in ipairs(inputs) do
    if not input.constant and values.count { 1, table.unpack(input.shape, 2) } == 0 then
      input.shape[1] = input.shape[1] == OPEN and math.max(core.batch, 1) or input.shape[1]
      input.constant = constant_of(input, {})
    end
    registry.supports(#input.shape <= core.max_rank, "a tensor of rank %d", #input.shape)
  end
  return inputs
end

return sizes
