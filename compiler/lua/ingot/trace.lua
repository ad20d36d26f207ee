-- A trace under construction: its ports, its updates and its guards, as graph/trace.h describes them.
local core = require "ingot.core"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

---@class Port
---@field role string
---@field key? string
---@field value Tensor
---@field phase? integer

---@class Update
---@field variable Tensor
---@field value Tensor
---@field phase? integer

---@class Trace
---@field inputs Port[]
---@field outputs Port[]
---@field updates Update[]
---@field guards { fails: Tensor, status: "not_finite"|"argument", subject?: Tensor, phase: integer }[]
---@field phase integer the last so far
---@field private latest table<Tensor, Update> by variable
---@field private shares Port[]
local Trace = {}
Trace.__index = Trace

---@return Trace
function Trace.new()
  local self = { inputs = {}, outputs = {}, updates = {}, guards = {}, phase = 0, latest = {}, shares = {} }
  return setmetatable(self, Trace)
end

---@param list Port[]
---@param ports Port[]
---@param phase integer
local function add_ports(list, ports, phase)
  for _, port in ipairs(ports) do
    list[#list + 1] = { role = port.role, key = port.key, value = port.value, phase = port.phase or phase }
  end
end

---@param ports Port[]
function Trace:take(ports)
  add_ports(self.inputs, ports, self.phase)
end

---@param ports Port[]
function Trace:give(ports)
  add_ports(self.outputs, ports, self.phase)
end

---@return Tensor seed an int that the caller passes
function Trace:take_seed()
  local seed = core.input("seed", "int", {})
  self:take { { role = "seed", value = seed } }
  return seed
end

---A variable's value after the assignments so far.
---@param variable Tensor
---@return Tensor
function Trace:read(variable)
  return self.latest[variable] and self.latest[variable].value or variable
end

---@param variable Tensor
---@param value Tensor|number
function Trace:assign(variable, value)
  if not self.latest[variable] then
    self.latest[variable] = { variable = variable, value = variable }
    self.updates[#self.updates + 1] = self.latest[variable]
  end
  self.latest[variable].value = core.broadcast(operand.to(value, variable:dtype()), variable:sizes())
  self.latest[variable].phase = self.phase
end

---@param updates Update[]
function Trace:assign_all(updates)
  for _, update in ipairs(updates) do
    self:assign(update.variable, update.value)
  end
end

---Makes the call keep what its layers and optimizers have done to these parameters and buffers.
---@param parameters Parameter[]
function Trace:keep(parameters)
  for _, parameter in ipairs(parameters) do
    if scope.updates[parameter] then
      self:assign(parameter:stored(), scope.updates[parameter])
    end
  end
end

---@param fails Tensor a bool scalar
---@param status "not_finite"|"argument"
---@param subject? Tensor what it finds not to be finite
function Trace:guard(fails, status, subject)
  table.insert(self.guards, { fails = core.cast(fails, "int"), status = status, subject = subject, phase = self.phase })
end

function Trace:next_phase()
  self.phase = self.phase + 1
end

---The sums of some floats over all ranks. That takes a phase, and the updates and guards so far wait for the last.
---@param values Tensor[]
---@return Tensor[]
function Trace:summed_over_ranks(values)
  local sums = {}
  for index, value in ipairs(values) do
    local key = tostring(#self.shares + 1)
    sums[index] = core.input("share", "float", value:sizes())
    self.shares[#self.shares + 1] = { role = "share", key = key, value = value, phase = self.phase }
    self:take { { role = "share", key = key, value = sums[index], phase = self.phase + 1 } }
  end
  self:next_phase()
  for _, list in ipairs { self.updates, self.guards } do
    for _, item in ipairs(list) do
      item.phase = self.phase
    end
  end
  return sums
end

---Adds the outputs that come after the entry's own.
---@return Trace self
function Trace:finish()
  self:give(self.shares)
  self:give(scope.prints)
  return self
end

return Trace
