-- The script that a model file stands for when a command is given one.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"

require "ingot.sandbox" -- as loading a script does: it makes `pairs` go in order
library.load()

local fields = require "ingot.fields"
local layer = require "ingot.onnx.layer"
local parameter = require "ingot.parameter"
local read_graph = require "ingot.onnx.graph"

local nn = library.nn

local LOSSES = { "cross_entropy", "nll", "mse", "l1", "huber", "smooth_l1", "bce", "bce_with_logits" }
local OPTIMIZERS = { "adam", "adamw", "sgd", "rmsprop" }

---@param graph Graph
---@return string
local function way_out(graph)
  return "call it from a script, with nn." .. graph.format
end

---@param names string[]
---@return string[] keys distinct ones
local function keys_of(names)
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

---Declares a row of each input, whose open dimensions are the script's arguments.
---@param graph Graph
---@param keys string[]
---@param has_float_ports boolean
---@return Field[] rows
---@return integer batch
local function declare_inputs(graph, keys, has_float_ports)
  local rows, batch, batch_names, missing = {}, nil, {}, {}
  for position, link in ipairs(graph.inputs) do
    local dtype, dimensions = layer.declared(link)
    check.that(dimensions, "the input '%s' has no declared shape: %s", link.name, way_out(graph))
    ---@cast dimensions -?
    local first, shape = dimensions[1], {}
    local is_fixed = type(first) == "number"
    local has_batch = first ~= nil and not (is_fixed and batch and batch ~= first)
    batch, batch_names[first or false] = is_fixed and first or batch, type(first) == "string"
    for axis = 1, #dimensions - 1 do
      local dimension = dimensions[axis + 1] or ("%s_%d"):format(keys[position], axis)
      has_batch = has_batch and not batch_names[dimension]
      shape[axis] = type(dimension) == "string" and nn.args({ [dimension] = -1 })[dimension] or dimension
      if shape[axis] == -1 and not missing[dimension] then
        missing[#missing + 1], missing[dimension] = ("-D %s=N"):format(dimension), true
      end
      shape[axis] = shape[axis] == -1 and 1 or shape[axis]
      check.that(dimension ~= 0, "the input '%s' is empty, which is not supported", link.name)
    end
    check.that(has_batch, "the input '%s' does not have the batch as its first axis: %s", link.name, way_out(graph))
    local storage, quantization = layer.narrow(link)
    local declare = (dtype == "float" or quantization and has_float_ports) and nn.float or nn[storage or "int"]
    local resize = #shape >= 2 and declare ~= nn.int and nn.args({ resize = 0 }).resize or 0
    rows[position] = declare(shape, { resize = resize ~= 0 and resize or nil })
  end
  check.that(#missing == 0, "the model has open dimensions: fix them with %s", table.concat(missing, " "))
  return rows, batch or 1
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

---The operator, if any, that makes the first axis a sequence. An open axis is tried at a length that nothing else has.
---@param graph Graph
---@param inputs Tensor[]
---@param run fun(inputs: Tensor[]): Tensor ...
---@return string? operator
---@return boolean is_open
local function find_sequence(graph, inputs, run)
  local rows, probes, open = core.unused_extent(1), {}, {}
  for position, link in ipairs(graph.inputs) do
    local _, dimensions = layer.declared(link)
    local x, is_open = inputs[position], type(assert(dimensions)[1]) ~= "number"
    probes[position] = is_open and core.input(link.name, core.storage(x), { rows, table.unpack(x:sizes(), 2) }) or x
    open[#open + 1] = is_open and probes[position] or nil
  end
  rows = open[1] and rows or inputs[1]:size(0)
  local outputs = { pcall(run, probes) }
  local is_known = table.remove(outputs, 1) and rows > 1
  return is_known and core.onnx_sequence(open[1] and open or inputs, outputs, rows, open[1] ~= nil) or nil,
    open[1] ~= nil
end

---The commands cut rows into batches, and `train` shuffles them, which only independent rows can bear.
---@param graph Graph
---@param net Module
---@param rows integer
---@param operator string?
---@param is_open boolean
local function guard_sequence(graph, net, rows, operator, is_open)
  if not operator then
    return
  end
  local cause = ("the first axis is not a batch, as %s makes each row depend on its place among them"):format(operator)
  check.that(rows > 1 or not is_open, "%s: give the length of the sequence as --batch N, or %s", cause, way_out(graph))
  for _, member in pairs(net) do
    if parameter.is(member) then
      member.question = ("%s, and train shuffles rows: %s"):format(cause, way_out(graph))
    end
  end
end

---@param file string
---@return Model
return function(file)
  local graph, input_names = read_graph(file, file:lower():find "%.tflite$" and "tflite" or "onnx"), {}
  check.that(#graph.inputs > 0, "the model has no inputs")
  for position, link in ipairs(graph.inputs) do
    input_names[position] = link.name
  end
  local input_keys, output_keys = keys_of(input_names), keys_of(graph.output_names)
  local args, is_quantized = nn.args { loss = "", optimizer = "adam" }, false
  for _, link in ipairs(graph.inputs) do
    is_quantized = is_quantized or select(2, layer.narrow(link)) ~= nil
  end
  local ports = is_quantized and nn.args({ ports = args.loss == "" and "file" or "float" }).ports or "file"
  local rows, batch = declare_inputs(graph, input_keys, check.choice(ports, "-D ports", { "file", "float" }) == "float")
  local net = layer.new(graph, read_answers())
  local trains = args.loss ~= ""
  check.that(not trains or #output_keys == 1, "-D loss needs a model with one output: %s", way_out(graph))
  check.choice(args.optimizer, "-D optimizer", OPTIMIZERS)
  local forward, is_first = net.forward, true
  function net.forward(self, input)
    local inputs = {}
    for position, key in ipairs(input_keys) do
      inputs[position] = #input_keys == 1 and input or input[key]
    end
    local outputs = { forward(self, inputs) }
    local rows_given = inputs[1]:size(0)
    if is_first and (trains or rows_given == 1) then
      local function run(probes)
        return forward(self, probes)
      end
      guard_sequence(graph, self, rows_given, find_sequence(graph, inputs, run))
    end
    is_first = false
    return pack(output_keys, outputs)
  end
  return nn.model {
    batch = batch,
    input = pack(input_keys, rows),
    net = net,
    loss = trains and nn[check.choice(args.loss, "-D loss", LOSSES)]() or nil,
    optimizer = trains and nn[args.optimizer] {} or nil,
  }
end
