-- The keys that random numbers are drawn from. In training they follow the trainer's seed and the step. Elsewhere they
-- follow a seed and a count of rows in the workspace, so that they go on from row to row and from call to call.
local core = require "ingot.core"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

local random = {}

---@type { seed: Tensor, rows: Tensor }?
local state

---FNV-1a, as a signed 32-bit integer.
---@param text string
---@return integer
function random.hash_text(text)
  local hash = 0x811c9dc5
  for index = 1, #text do
    hash = (hash ~ text:byte(index)) * 0x01000193 & 0xffffffff
  end
  return (hash ~ 0x80000000) - 0x80000000
end

---@param key Tensor
---@param name string of an entry
---@return Tensor
function random.named(key, name)
  return core.binary("hash", key, operand.to(random.hash_text(name)))
end

---@return { seed: Tensor, rows: Tensor }
local function workspace_state()
  local options = { region = "randomness" }
  state = state
    or { seed = core.variable("seed", "int", {}, options), rows = core.variable("rows", "int", {}, options) }
  return state
end

---Whether any trace so far has drawn numbers outside training.
---@return boolean
function random.is_used()
  return state ~= nil
end

---Starts a trace with inference behaviour.
---@param name string of the entry
---@param rows integer
function random.begin_inference(name, rows)
  scope.reset {
    tracing = true,
    rows = rows,
    key = function()
      return random.named(workspace_state().seed, name)
    end,
  }
  function scope.first_row()
    return workspace_state().rows
  end
end

---Ends such a trace by counting its rows, if it drew any numbers.
---@param trace Trace
---@param rows? Tensor those that it starts, if not all
function random.end_inference(trace, rows)
  if next(scope.draws) then
    trace:assign(workspace_state().rows, workspace_state().rows + (rows or scope.rows))
  end
end

---@param trace Trace
function random.reseed(trace)
  trace:assign(workspace_state().seed, trace:take_seed())
  trace:assign(workspace_state().rows, 0)
end

return random
