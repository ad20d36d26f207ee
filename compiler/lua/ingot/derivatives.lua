-- The traces that hand derivatives to the caller: the backward pass from a gradient of the output, and the Jacobian.
local check = require "ingot.check"
local core = require "ingot.core"
local fields = require "ingot.fields"
local forward = require "ingot.forward"
local library = require "ingot.library"
local operand = require "ingot.operand"
local scope = require "ingot.scope"

-- Rows of a Jacobian that are found at once, as a batch.
local JACOBIAN_ROWS = 8

local derivatives = {}

---@param port Port
---@return string
local function gradient_name(port)
  return (port.name:gsub("^%a+", "%0_gradient"))
end

---@param model Model
---@param rows integer
---@return Port[]
local function input_ports(model, rows)
  local ports = {}
  for index, field in ipairs(model.inputs) do
    local name = fields.port_name(field, "input")
    ports[index] = { name = name, value = core.input(name, field.dtype, { rows, table.unpack(field.shape) }) }
  end
  return ports
end

---The ports of a later phase are not those of the first, so the net reads copies of its inputs.
---@param trainer Trainer
---@param rows integer
---@return Trace
function derivatives.backward(trainer, rows)
  local sums, inputs, copies, wanted = trainer:shared_sums(), input_ports(trainer.model, rows), {}, {}
  trainer:begin(rows, trainer.forward_calls)
  for index, parameter in ipairs(trainer.trained) do
    wanted[index] = parameter:stored()
  end
  for index, port in ipairs(inputs) do
    copies[index] = core.barrier(port.value, port.value)
    wanted[#wanted + 1] = copies[index]
  end
  scope.differentiated = copies
  local pass, carried = trainer:net(rows, copies)
  local trace = { inputs = { table.unpack(inputs) }, outputs = { table.unpack(pass.outputs) } }
  trace.updates = trainer:buffer_updates()
  table.move(carried, 1, #carried, #trace.updates + 1, trace.updates)

  local total = operand.to(0.0)
  for _, port in ipairs(pass.outputs) do
    if port.value:dtype() == "float" then
      local given = core.input(gradient_name(port), "float", port.value:sizes())
      table.insert(trace.inputs, { name = gradient_name(port), value = given })
      total = total + (port.value * given):sum()
    end
  end
  local found = core.gradients(total, nil, wanted)
  for index, sum in ipairs(sums.gradients) do
    table.insert(trace.updates, { variable = sum, value = found[index] and sum + found[index] or sum })
  end
  table.insert(trace.updates, { variable = trainer.forward_calls, value = trainer.forward_calls + 1 })
  for index, port in ipairs(inputs) do
    if port.value:dtype() == "float" then
      local gradient = found[#trainer.trained + index] or library.F.zeros_like(port.value)
      table.insert(trace.outputs, { name = gradient_name(port), value = gradient })
    end
  end
  return trace
end

---Runs copies of one row as a batch, and asks of each copy the gradient of a different output.
---@param model Model
---@return Trace
function derivatives.jacobian(model)
  local input, output = model.inputs[1], model.outputs[1]
  local plain = not input.key and not output.key and input.dtype == "float" and output.dtype == "float"
  check.that(plain, "jacobian = true needs one float input and one float output")
  local size = 1
  for _, extent in ipairs(output.shape) do
    size = size * extent
  end
  local F, rows, inputs, first =
    library.F, math.min(size, JACOBIAN_ROWS), input_ports(model, 1), core.input("first", "int", {})
  scope.reset { tracing = true, rows = rows }
  local copies = core.broadcast(inputs[1].value, { rows, table.unpack(input.shape) }):requires_grad()
  local result = forward.net(model, rows, { copies }).outputs[1].value
  local asked = F.arange(size):eq(F.arange(rows):unsqueeze(1) + first):float():reshape(result:sizes())
  local matrix = core.gradients(result, asked, { copies })[1] or F.zeros_like(copies)
  table.insert(inputs, { name = "first", value = first })
  local outputs = { { name = "output", value = result:narrow(0, 0, 1) }, { name = "jacobian", value = matrix } }
  return { inputs = inputs, outputs = outputs, updates = {} }
end

return derivatives
