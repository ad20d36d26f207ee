-- The entries that give state its first values.
local check = require "ingot.check"
local core = require "ingot.core"
local entries = require "ingot.entries"
local library = require "ingot.library"
local models = require "ingot.model"
local module = require "ingot.module"
local operand = require "ingot.operand"
local random = require "ingot.random"
local scope = require "ingot.scope"
local standardize = require "ingot.standardize"

local start = {}

---@param parameter Parameter
---@return Tensor
local function initial_value(parameter)
  local _ <close> = scope.set("path", parameter.names[1])
  local value, shape = parameter.initializer, parameter:sizes()
  if type(value) == "function" then
    value = value(parameter:sizes())
  end
  if check.is_plain(value) then
    value = library.F.tensor(value --[[@as table]], { dtype = parameter.element })
  end
  value = operand.to(value --[[@as Tensor|number]], parameter.element)
  if value:dim() > 0 and not check.same_shape(value:sizes(), shape) then
    local given, needed = check.shape_text(value:sizes()), check.shape_text(shape)
    check.fail("'%s' is %s, but its initial value is %s", parameter.names[1], needed, given)
  end
  return core.broadcast(value, shape)
end

---@param model Model
---@param parameter Parameter
---@return Tensor
local function first_value(model, parameter)
  local value = scope.initial_values[parameter]
  if parameter.original then
    value = first_value(model, parameter.original --[[@as Parameter]])
  elseif not value and core.frozen_contents and parameter.frozen then
    -- A body that is compiled in goes with the statistics that it was trained under.
    value = core.data(parameter.element, parameter:sizes(), core.frozen_contents(parameter.names[1]))
  elseif not value then
    value = parameter:stored()
    local about = module.about(model.owners[parameter])
    value = parameter.contents and value
      or core.within(about.path or "net", about.kind, parameter.place, initial_value, parameter)
  end
  scope.initial_values[parameter] = value
  return value
end

---@param model Model
---@param trace Trace
local function initialize(model, trace)
  local seed = trace:take_seed()
  function scope.key()
    return core.binary("hash", seed, operand.to(-1)) -- no step has this number
  end
  scope.initial_values = {}
  for _, are_copies in ipairs { false, true } do
    for _, parameter in ipairs(model.parameters) do
      local value = (parameter.original ~= false) == are_copies and first_value(model, parameter)
      if value and not parameter.contents then
        trace:assign(parameter:stored(), value)
      end
    end
  end
  for _, routine in ipairs(models.routines(model)) do
    standardize.initialize(routine, trace)
  end
end

---@param model Model
function start.add_init(model)
  entries.add {
    name = "init",
    summary = "Draws fresh weights, from the distributions that PyTorch uses.",
    structs = { params = "writes" },
    starts = true,
    build = function(trace)
      initialize(model, trace)
    end,
  }
end

function start.add_seed()
  entries.add {
    name = "seed",
    summary = "Starts the random numbers that are drawn outside training. They go on from row to row and from call to "
      .. "call. A workspace that is all zeros has the seed 0.",
    structs = { workspace = "writes" },
    starts = true,
    build = random.reseed,
  }
end

---@param trainer Trainer
function start.add_trainer_init(trainer)
  entries.add {
    name = "trainer_init",
    summary = "Starts training afresh: no steps taken, the script's learning rates and no pool. The seed decides the "
      .. "random numbers of training, such as dropout's.",
    structs = { trainer = "writes" },
    starts = true,
    build = function(trace)
      trainer:initialize(trace)
    end,
  }
end

return start
