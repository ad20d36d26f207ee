-- The model's entries: all that a caller can ask it to do, as model/entry.h describes them. The files under entries/
-- declare them, and nothing after that knows one by its name.
local check = require "ingot.check"

---@alias Access "reads"|"writes"

---@class Entry
---@field name string
---@field build? fun(trace: Trace, rows: integer) makes its trace
---@field first_trace? Trace what that gives for `rows`, if it is at hand
---@field trace? string the entry whose trace it runs, by default itself
---@field clears? string a region that it sets to zeros, in place of a trace
---@field structs { params?: Access, workspace?: Access, trainer?: Access, gradients?: Access }
---@field summary? string for NAME.h, in which `$` and `#` are the model's name; without one only Ingot calls it
---@field is_offered? boolean whether --entries takes it
---@field needs? string[] the entries that go with it, where the model has them
---@field starts? boolean whether it is called once, with the seed, before those that need it
---@field drive? "once"|"rows"|"steps"
---@field rows? integer of its longest trace
---@field first_phase? integer
---@field last_phase? integer
---@field routine? Routine
---@field stem? string
---@field inputs? Field[]
---@field targets? Field[]
---@field outputs? Field[]
---@field has_loss? boolean whether it takes the targets
---@field metrics? string[]
---@field reports? "loss"|"metric"
---@field sums_loss? boolean
---@field compares_values? boolean
---@field counter? string the trainer's variable that counts the calls of a training step
---@field accumulate? integer
---@field state? string the region of a stream
---@field capacity? integer
---@field pace? Pace
---@field silence? integer the steps of it that a warm-up gives its stream
---@field gives_last_step? boolean
---@field needs_separate_rows? boolean
---@field variants? table<string, string?> related entries, under the names that model/entry.h has for them

local entries = {}

---@type Entry[]
entries.list = {}

---@type table<string, Entry>
entries.named = {}

---@param entry Entry
---@param routine? Routine what it runs, whose fields it has unless it says otherwise
---@return Entry entry
function entries.add(entry, routine)
  check.that(not entries.named[entry.name], "two entries would be named '%s': rename the function or step", entry.name)
  if routine then
    entry.routine, entry.stem, entry.rows = routine, routine.stem, entry.rows or routine.batch
    entry.inputs, entry.targets = entry.inputs or routine.inputs, entry.targets or routine.targets
  end
  entry.trace, entry.variants = entry.trace or entry.build and entry.name, entry.variants or {}
  entries.named[entry.name], entries.list[#entries.list + 1] = entry, entry
  return entry
end

return entries
