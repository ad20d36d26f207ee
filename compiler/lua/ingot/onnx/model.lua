-- The script that a model file stands for when a command is given one.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"

require "ingot.sandbox" -- as loading a script does: it makes `pairs` go in order
library.load()

local fields = require "ingot.fields"
local find_batch = require "ingot.onnx.batch"
local layer = require "ingot.onnx.layer"
local module = require "ingot.module"
local parameter = require "ingot.parameter"
local ports = require "ingot.onnx.ports"
local read_graph = require "ingot.onnx.graph"
local sizes = require "ingot.onnx.sizes"
local values = require "ingot.onnx.values"
local weights = require "ingot.onnx.weights"

local nn = library.nn

local LOSSES = { "cross_entropy", "nll", "mse", "l1", "huber", "smooth_l1", "bce", "bce_with_logits" }
local OPTIMIZERS = { "adam", "adamw", "sgd", "rmsprop" }
local STATE = "state"
local SQUASHING = { softmax = true, qlinearsoftmax = true, sigmoid = true, qlinearsigmoid = true, logistic = true }
local PASSING = {}
for name in
  ("cast dropout expand_dims flatten gather reshape slice split squeeze strided_slice transpose unsqueeze"):gmatch "%S+"
do
  PASSING[name] = true
end

---A file as a function from the rows of its ports.
---@class FileModel
---@field graph Graph
---@field stored Stored
---@field inputs FileInput[]
---@field taken FileInput[] those that are ports
---@field is_whole boolean
---@field has_loss boolean which takes the output as floats
---@field least_probability number what a loss takes a probability of 0 for
---@field output_files table<string, FilePort>
---@field state { region: string, updates: Update[] }

---@param keys string[]
---@param items any[]
---@return any packed the only item, or a keyed table of them
local function pack(keys, items)
  local keyed = {}
  for position, key in ipairs(keys) do
    keyed[key] = items[position]
  end
  return #keys == 1 and items[1] or keyed
end

---The answers in `-D trained=a,b*` and its like.
---@return Answers
local function read_answers()
  local answers, words = {}, {}
  for option, list in pairs(nn.args { frozen = "", trained = "", tied = "" }) do
    answers[option] = {}
    for word in list:gmatch "[^,]+" do
      local pattern = "^" .. word:gsub("[^%w*]", "%%%0"):gsub("%*+", ".*") .. "$"
      table.insert(answers[option], pattern)
      words[pattern] = word
    end
  end
  function answers.spell(option, names)
    local list = names[1] and table.concat(names, ",") or "*"
    return (list:find "[^%w_.,:/]" and "-D '%s=%s'" or "-D %s=%s"):format(option, list)
  end
  function answers.describe(option, pattern)
    return answers.spell(option, { words[pattern] })
  end
  return answers
end

---A port that is taken whole, as one row. A first axis of 1 serves as the batch's, so that an image is still a row.
---@param shape Shape
---@return Shape
local function as_row(shape)
  local row = { table.unpack(shape, shape[1] == 1 and 2 or 1) }
  return #row < core.max_rank and row or { row[1] * row[2], table.unpack(row, 3) }
end

---@param x Tensor
---@param shape Shape
---@return Tensor
local function reshaped(x, shape)
  local y = x:reshape(shape)
  fields.quantizations[y] = fields.quantizations[x]
  return y
end

---@param input FileInput
---@param is_whole boolean
---@param has_float_ports boolean
---@return Field
local function declare(input, is_whole, has_float_ports)
  local shape = is_whole and as_row(input.shape) or { table.unpack(input.shape, 2) }
  local storage, quantization = ports.narrow(input.link)
  local is_float = ports.declared(input.link) == "float" or quantization and has_float_ports
  local make = is_float and nn.float or nn[storage or "int"]
  local resize = #shape >= 2 and make ~= nn.int and nn.args({ resize = 0 }).resize or 0
  local field = make(shape, { resize = resize ~= 0 and resize or nil })
  field.file = { name = input.link.name, key = input.key, shape = is_whole and input.shape or nil }
  return field
end

---What a state is given. Its variable starts as zeros, so a quantized one is kept less its zero point.
---@param input FileInput
---@return Tensor
---@return fun(value: Tensor): Update
local function read_state(input)
  local dtype = ports.declared(input.link) == "float" and "float" or "int"
  local _, quantization = ports.narrow(input.link)
  local variable = input.variable or core.variable(input.key, dtype, input.shape, { region = STATE })
  input.variable = variable
  return quantization and variable + quantization.zero_point or variable,
    function(value)
      if not check.same_shape(value:sizes(), input.shape) or (value:dtype() == "float") ~= (dtype == "float") then
        local wanted = ("%s %s"):format(dtype, check.shape_text(input.shape))
        local given = ("%s %s"):format(value:dtype(), check.shape_text(value:sizes()))
        check.fail("--state: the input '%s' is %s, but its output is %s", input.link.name, wanted, given)
      end
      return { variable = variable, value = quantization and value - quantization.zero_point or value }
    end
end

---The outputs that are no states, and then the count of each that is padded.
---@param self FileModel
---@param call OnnxCall
---@param is_state table<integer, boolean>
---@return Tensor|table<string, Tensor>
local function give(self, call, is_state)
  local names, tensors, files, count_of = {}, {}, {}, {}
  local function add(name, y, code)
    names[#names + 1], files[#files + 1] =
      name, { name = name, type = code, shape = self.is_whole and y:sizes() or nil }
    tensors[#tensors + 1] = self.is_whole and reshaped(y, { 1, table.unpack(as_row(y:sizes())) }) or y
  end
  for position, y in ipairs(call.outputs) do
    local scaling = select(2, ports.narrow(self.graph.outputs[position]))
    self.least_probability = scaling and scaling.scale / 2 or self.least_probability
    y = self.has_loss and fields.quantizations[y] and library.F.dequantize(y) or y
    if not is_state[position] then
      add(self.graph.output_names[position], y, ports.numpy_code(self.graph.outputs[position], y))
      count_of[#files] = call.padded[position]
    end
  end
  check.that(#names > 0, "--state takes every output, so the model gives nothing")
  for index, padded in pairs(count_of) do
    add(names[index] .. "_count", padded.count, "i8")
    files[index].counted_axis, count_of[index] = padded.axis, #names
  end
  local keys = sizes.keys_of(names)
  for index, file in ipairs(files) do
    file.key = keys[index]
    file.count_key, self.output_files[#keys == 1 and "" or keys[index]] = keys[count_of[index] or 0], file
  end
  return pack(keys, tensors)
end

---@param self FileModel
---@param given Tensor|table<string, Tensor>
---@return Tensor|table<string, Tensor>
local function run(self, given)
  local arguments, rows, keepers, is_state = {}, {}, {}, {}
  for position, input in ipairs(self.inputs) do
    if input.state then
      arguments[position], keepers[position] = read_state(input)
    elseif input.constant then
      arguments[position] = input.constant
    else
      rows[position] = #self.taken == 1 and given or given[input.key]
      check.that(not self.is_whole or rows[position]:size(0) == 1, "the file is taken whole, so a call is one row")
      arguments[position] = self.is_whole and reshaped(rows[position], input.shape) or rows[position]
    end
  end
  local call = layer.call(self.graph, self.stored, arguments, false)
  for position, row in pairs(rows) do
    fields.quantizations[row] = fields.quantizations[arguments[position]]
  end
  self.state.updates = {}
  for position, keep in pairs(keepers) do
    is_state[self.inputs[position].state] = true
    table.insert(self.state.updates, keep(call.outputs[self.inputs[position].state]))
  end
  return give(self, call, is_state)
end

---@param graph Graph
---@return boolean
local function has_float_ports(graph)
  for _, link in ipairs(graph.inputs) do
    if select(2, ports.narrow(link)) then
      return check.choice(nn.args({ ports = "file" }).ports, "-D ports", { "file", "float" }) == "float"
    end
  end
  return false
end

---Whether a softmax or a sigmoid makes a value, behind any operators that only convert, move or pick elements.
---@param stored Stored
---@param link Link
---@return boolean
local function holds_probabilities(stored, link)
  local step = link.maker
  if not step then
    return false
  end
  local name = step.type:match "[^.]*$":lower()
  local training_mode = name == "dropout" and stored[step.inputs[3]]
  if
    values.is_known(training_mode) and (training_mode --[[@as Known]]).items[1] ~= 0
  then
    return false
  elseif name:find "quantize" or PASSING[name] then
    return holds_probabilities(stored, step.inputs[1] --[[@as Link]])
  end
  return SQUASHING[name] ~= nil
end

---A loss of logits would squash the probabilities that a file ends in a second time.
---@param self FileModel
---@param name string
---@return Loss
local function make_loss(self, name)
  local is_squashed = holds_probabilities(self.stored, self.graph.outputs[1])
  if is_squashed and name == "bce_with_logits" then
    return nn.bce()
  elseif is_squashed and (name == "cross_entropy" or name == "nll") then
    local loss = nn[name]()
    local terms = loss.terms
    function loss.terms(probabilities, labels)
      return terms(probabilities:clamp(self.least_probability):log(), labels)
    end
    return loss
  end
  return nn[name]()
end

---@param file string
---@return Model
return function(file)
  local graph = read_graph(file, file:lower():find "%.tflite$" and "tflite" or "onnx")
  local way_out, args = "call it from a script, with nn." .. graph.format, nn.args { loss = "", optimizer = "adam" }
  local inputs, trains = sizes.read(graph), args.loss ~= ""
  local stored, members = weights.load(graph, read_answers())
  local batch, cause = find_batch(graph, stored, inputs)
  if not batch then
    check.that(core.batch <= 1, "--batch does not apply, since %s: give the inputs' sizes with --shape", cause)
    sizes.require_first_axes(inputs, cause --[[@as string]])
  end
  for _, member in pairs(cause and members or {}) do
    member.question = parameter.is(member) and ("%s, and train shuffles rows: %s"):format(cause, way_out) or nil
  end
  local self = { graph = graph, stored = stored, inputs = inputs, taken = {}, is_whole = not batch, output_files = {} }
  self.state, self.has_loss, self.least_probability = { region = STATE, updates = {} }, trains, 1e-30
  local keys, rows, constants, has_state = {}, {}, {}, false
  for _, input in ipairs(inputs) do
    if input.constant and not input.is_kept then
      table.move({ input.link.name, input.key }, 1, 2, #constants + 1, constants)
    elseif not input.state then
      keys[#keys + 1], rows[#rows + 1] = input.key, declare(input, self.is_whole, has_float_ports(graph))
      table.insert(self.taken, input)
    end
    has_state = has_state or input.state ~= nil
  end
  check.that(#rows > 0, "a model with no inputs is not supported")
  check.that(not trains or #graph.outputs == 1, "-D loss needs a model with one output: %s", way_out)
  check.choice(args.optimizer, "-D optimizer", OPTIMIZERS)
  function members.forward(_, given)
    return run(self, given)
  end
  local model = nn.model {
    batch = batch or 1,
    input = pack(keys, rows),
    net = module.new(graph.format, members),
    loss = trains and make_loss(self, check.choice(args.loss, "-D loss", LOSSES)) or nil,
    optimizer = trains and nn[args.optimizer] {} or nil,
  }
  model.constant_inputs = constants
  model.predictor.output_files, model.predictor.state = self.output_files, has_state and self.state or nil
  return model
end
