-- Makes a model of any layer or function of tensors, for the oracle's cases. Tensors go in and out flat, as one row.
local nn = require "ingot.nn"

local harness = {}

local input_keys = { "x", "y", "z", "w" }
local output_keys = { "a", "b", "c", "d", "e", "f" }

local function size(shape)
  local product = 1
  for _, extent in ipairs(shape) do
    product = product * extent
  end
  return product
end

local function leaves(values, found)
  for _, value in ipairs(values) do
    if getmetatable(value) == nil then
      leaves(value, found)
    else
      table.insert(found, value)
    end
  end
  return found
end

function harness.identity(x)
  return x
end

function harness.twice(layer)
  return nn.module {
    inner = layer,
    forward = function(self, x)
      return self.inner(self.inner(x):tanh())
    end,
  }
end

function harness.tied(vocabulary, width)
  local embed = nn.embedding(vocabulary, width)
  return nn.sequential { embed, nn.tanh(), nn.linear(vocabulary, { weight = embed.weight, bias = false }) }
end

-- The loss is the sum of each output times its target, so its gradient for a target is that output, in training too.
function harness.model(inputs, output_shapes, layer)
  local input, target = {}, {}
  for index, kind in ipairs(inputs) do
    input[input_keys[index]] = (kind[1] and nn.float or nn.int) { size(kind[2]) }
  end
  for index, shape in ipairs(output_shapes) do
    target[output_keys[index]] = nn.float { size(shape) }
  end

  local function call(inner, given)
    local arguments, outputs = {}, {}
    for index, kind in ipairs(inputs) do
      arguments[index] = given[input_keys[index]]:reshape(kind[2])
    end
    local results = leaves({ inner(table.unpack(arguments)) }, {})
    assert(#results == #output_shapes, ("%d results where PyTorch has %d"):format(#results, #output_shapes))
    for index, result in ipairs(results) do
      local got, expected = table.concat(result:sizes(), ", "), table.concat(output_shapes[index], ", ")
      assert(got == expected, ("result %d is [%s] where PyTorch has [%s]"):format(index, got, expected))
      outputs[output_keys[index]] = result:float():reshape(1, -1)
    end
    return outputs
  end

  return nn.model {
    batch = 1,
    input = input,
    target = target,
    net = nn.module {
      layer = layer,
      forward = function(self, given)
        return call(self.layer, given)
      end,
    },
    loss = function(outputs, targets)
      local total = 0
      for key, output in pairs(outputs) do
        total = total + (output * targets[key]):sum()
      end
      return total
    end,
    optimizer = nn.sgd { lr = 0.1 },
  }
end

return harness
