-- A Neural Amp Modeler file: its models, and the one list that holds the weights of each.
local check = require "ingot.check"
local core = require "ingot.core"
local parameter = require "ingot.parameter"

-- What players take a file to have if it does not say.
local USUAL_RATE = 48000

-- A container may hold containers.
local DEEPEST = 8

---A model of a file, as a layer on [batch, channels, time].
---@class NamNet
---@field layer Module
---@field channels integer of the input
---@field reach? integer how far back it reads, if it is no recurrence
---@field rate integer

---Hands out a model's weights in order.
---@class NamReader
---@field where string as errors name the model
---@field weights number[]
---@field taken integer
---@field depth integer
local Reader = {}
Reader.__index = Reader

---@param format string
---@param ... any
function Reader:fail(format, ...)
  check.fail("%s: " .. format, self.where, ...)
end

---Calls a check, whose error then names the model.
---@param body function
---@param ... any
---@return any
function Reader:checked(body, ...)
  local succeeded, result = pcall(body, ...)
  if not succeeded then
    self:fail("%s", result)
  end
  return result
end

---An object's fields. Any that is not known might change the sound.
---@param given any
---@param name string
---@param known string the names of its fields
---@return table<string, any>
function Reader:object(given, name, known)
  if not check.is_plain(given) or given[1] ~= nil then
    self:fail("%s must be an object, not %s", name, check.show(given))
  end
  for key in pairs(given) do
    if not (" " .. known .. " "):find(" " .. key .. " ", 1, true) then
      self:fail("the field %s of %s is not supported", check.show(key), name)
    end
  end
  return given
end

---@param value any
---@param name string
---@return integer
function Reader:size(value, name)
  return self:checked(check.size, value, name)
end

---@param value any
---@param name string
---@return any[] list of at least one
function Reader:list(value, name)
  if not (check.is_plain(value) and value[1] ~= nil) then
    self:fail("%s must be a list with something in it, not %s", name, check.show(value))
  end
  return value
end

---@param value any
---@param name string
---@return boolean
function Reader:flag(value, name)
  if type(value) ~= "boolean" then
    self:fail("%s must be true or false, not %s", name, check.show(value))
  end
  return value
end

---@param ... integer extents
---@return number[]
function Reader:numbers(...)
  local count = 1.0
  for _, extent in ipairs { ... } do
    count = count * extent
  end
  if self.taken + count > #self.weights then
    self:fail("it has %d weights, which is too few for its config", #self.weights)
  end
  local numbers = table.move(self.weights, self.taken + 1, self.taken + math.floor(count), 1, {})
  for index = 1, count do
    if type(numbers[index]) ~= "number" or numbers[index] ~= numbers[index] or math.abs(numbers[index]) > 3.4e38 then
      self:fail("weight %d is %s, not a finite float", self.taken + index - 1, check.show(numbers[index]))
    end
  end
  self.taken = self.taken + #numbers
  return numbers
end

---@param shape Shape
---@param numbers? number[] by default the next in the file
---@param make? fun(shape: Shape): Parameter
---@return Parameter
function Reader:tensor(shape, numbers, make)
  numbers = numbers or self:numbers(table.unpack(shape))
  local tensor = (make or parameter.new)(shape)
  tensor.contents = core.onnx_contents(core.onnx_floats(numbers))
  return tensor
end

local file = {}

---@param reader NamReader
---@param config any
---@param submodel? integer
---@return NamNet
local function open_container(reader, config, submodel)
  local members = reader:list(reader:object(config, "config", "submodels").submodels, "submodels")
  local largest = 1
  for index = 1, #members do
    local limit = reader:object(members[index], "a submodel", "max_value model").max_value
    largest = reader:checked(check.number, limit, "max_value") > members[largest].max_value and index or largest
  end
  local index = submodel and reader:checked(check.integer, submodel, "submodel", 0, #members - 1) or largest - 1
  return reader:open(members[index + 1].model, "submodel " .. index)
end

---@param model any
---@param where string
---@param depth integer
---@param submodel? integer
---@return NamNet
local function open_model(model, where, depth, submodel)
  local reader = setmetatable({ where = where, weights = {}, taken = 0, depth = depth }, Reader)
  if not check.is_plain(model) or type(model.architecture) ~= "string" or type(model.version) ~= "string" then
    reader:fail "it has no architecture and version, as a Neural Amp Modeler file does"
  elseif not model.version:find "^0%.[567]%.%d" then
    reader:fail("version %s is not supported: those from 0.5 to 0.7 are", check.show(model.version))
  elseif depth > DEEPEST then
    reader:fail("models are nested more than %d deep", DEEPEST)
  elseif model.architecture == "SlimmableContainer" then
    local net = open_container(reader, model.config, submodel)
    net.rate = model.sample_rate and reader:size(model.sample_rate, "sample_rate") or net.rate
    return net
  elseif model.architecture ~= "WaveNet" and model.architecture ~= "LSTM" then
    reader:fail(
      "the architecture %s is not supported: WaveNet, LSTM and SlimmableContainer are",
      check.show(model.architecture)
    )
  elseif submodel then
    reader:fail "it is no container, so it has no submodel to choose"
  end
  reader.weights = reader:list(model.weights, "weights")
  local net = require("ingot.nam." .. model.architecture:lower())(reader, model.config)
  if reader.taken < #reader.weights then
    reader:fail("it has %d weights, but its config needs %d", #reader.weights, reader.taken)
  end
  net.rate = (model.sample_rate or -1) ~= -1 and reader:size(model.sample_rate, "sample_rate") or USUAL_RATE
  return net
end

---A model inside this one.
---@param model any
---@param name string
---@return NamNet
function Reader:open(model, name)
  return open_model(model, self.where .. ": " .. name, self.depth + 1)
end

---@param path string
---@param submodel? integer of a container; by default the largest
---@return NamNet
function file.open(path, submodel)
  return open_model(core.read_json(path), path, 0, submodel)
end

return file
