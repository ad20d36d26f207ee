-- The state that training keeps between calls, which a checkpoint adds to the weights.
local check = require "ingot.check"
local core = require "ingot.core"
local scope = require "ingot.scope"

-- A file has room for 255 bytes, and a checkpoint puts "trainer." first.
local MAX_NAME_BYTES = 247

---@class Trainer
---@field seed Tensor
---@field initial Update[] what each variable but the seed starts from
---@field taken table<string, boolean> the names that a checkpoint has, after "trainer."
---@field pending (fun())[] each makes some of the variables, and is called before the first trace that trains
local Trainer = {}
Trainer.__index = Trainer

---@return Trainer
function Trainer.new()
  return setmetatable({ initial = {}, pending = {}, taken = { seed = true } }, Trainer)
end

---@param name string
---@param dtype Dtype
---@param first number
---@param like? Parameter whose shape and layout it has, and whose name ends its own; otherwise it is a scalar
---@param storage? "float"|"bf16"|"f16"
---@return Tensor
function Trainer:variable(name, dtype, first, like, storage)
  name = like and name .. "." .. like.names[1] or name
  check.that(#name <= MAX_NAME_BYTES, "a checkpoint cannot hold a name as long as %s", check.show(name))
  local is_free = not self.taken[name] and not name:find "^early_stopping%."
  check.that(is_free, "a checkpoint would have 'trainer.%s' twice: rename that state or layer", name)
  self.taken[name] = true
  local options = { region = "optimizer", like = like and like:stored(), storage = storage }
  local variable = core.variable(name, dtype, like and like:sizes() or {}, options)
  table.insert(self.initial, { variable = variable, value = first })
  return variable
end

---Makes all the variables, which takes a trace of each step. Inference is spared that.
function Trainer:settle()
  self.seed = self.seed or core.variable("seed", "int", {}, { region = "optimizer" })
  while self.pending[1] do
    self.pending[1]()
    table.remove(self.pending, 1)
    scope.reset { tracing = true }
  end
end

---Starts a trace with training behaviour.
---@param rows integer
---@param key fun(): Tensor
---@param share? Tensor an int that keeps apart the random numbers of the calls or the ranks that share a step
function Trainer.begin(rows, key, share)
  scope.reset { tracing = true, training = true, rows = rows, key = key }
  scope.key = share and function()
    return key() + share
  end or key
end

---@param trace Trace
function Trainer:initialize(trace)
  self:settle()
  trace:assign(self.seed, trace:take_seed())
  trace:assign_all(self.initial)
end

return Trainer
