-- A random net that streams, chosen by -D seed=N. Every tensor is [batch, channels, time].
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { seed = 1 }
math.randomseed(args.seed)
local random = math.random

local function pick(list)
  return list[random(#list)]
end

-- Layers that keep the length and the channels.
local keepers = {
  function(channels)
    local size = random(4)
    local mode = size > 1 and pick { "zeros", "zeros", "replicate", "reflect" } or "zeros"
    return nn.conv1d(channels, size, { padding = pick { "causal", "same" }, dilation = random(2), padding_mode = mode })
  end,
  function(channels)
    return nn.conv1d(channels, 2, { padding = "causal", dilation = random(17, 90), groups = pick { 1, channels } })
  end,
  function()
    local shift, value = random(-6, 30), pick { 0, 0.5 }
    return function(x)
      return F.pad(x, { shift, -shift }, { value = value })
    end
  end,
  function(channels)
    local reach = random(40)
    local function pad(x)
      return F.pad(x, { reach, 0 }, { value = -1 }):sigmoid()
    end
    return nn.sequential { pad, nn.conv1d(2, 1), nn.conv1d(channels, 2, { dilation = reach }) }
  end,
  function()
    return pick { nn.max_pool1d, nn.avg_pool1d }(3, 1, 1)
  end,
  function(channels)
    return nn.module {
      cell = pick { nn.gru, nn.lstm, nn.rnn }(channels),
      forward = function(self, x)
        return self.cell(x:transpose(1, 2)):transpose(1, 2)
      end,
    }
  end,
  function()
    local kind = random(4)
    return function(x)
      if kind == 1 then
        return (x:cumsum(2) * 0.01):tanh()
      elseif kind == 2 then
        return x:flatten(0, 1):flatten():tanh():reshape(x:sizes())
      end
      return kind == 3 and x:softmax(1):cumsum(1) or x + (F.positions(x, 2) * 0.1):sin()
    end
  end,
  function()
    local window = random(12)
    return function(x)
      local steps = x:transpose(1, 2)
      return F.scaled_dot_product_attention(steps, steps, steps, { is_causal = true, window = window }):transpose(1, 2)
    end
  end,
}

local downs = {
  function(channels, stride)
    return nn.conv1d(channels, stride + random(0, 3), { stride = stride, padding = "causal" })
  end,
  function(channels, stride)
    return nn.conv1d(channels, stride + 2, { stride = stride, padding = 1 })
  end,
  function(_, stride)
    return nn.max_pool1d(stride)
  end,
  function(_, stride)
    local kept = random(0, stride - 1)
    return function(x)
      return x:unflatten(2, { -1, stride }):select(3, kept)
    end
  end,
}

local ups = {
  function(channels, stride)
    local padding = random(0, 3)
    return nn.conv_transpose1d(channels, stride + 2 * padding, { stride = stride, padding = padding })
  end,
  function(channels, stride)
    return nn.conv_transpose1d(channels, 1, { stride = stride, output_padding = stride - 1 })
  end,
  function(_, stride)
    return nn.upsample { scale_factor = stride, mode = pick { "nearest", "linear" } }
  end,
}

-- `room` is what the length may still be divided by.
local function chain(channels, depth, room)
  local layers = {}
  for _ = 1, random(2) do
    local stride, choice = pick { 2, 3, 4 }, depth > 0 and random(4) or 1
    if choice == 2 then
      layers[#layers + 1] = nn.residual(chain(channels, depth - 1, room))
    elseif choice > 2 and room % stride == 0 then
      local inner = chain(channels, depth - 1, room // stride)
      layers[#layers + 1] = nn.sequential { pick(downs)(channels, stride), inner, pick(ups)(channels, stride) }
    else
      layers[#layers + 1] = pick(keepers)(channels)
    end
  end
  return nn.sequential(layers)
end

local channels = pick { 1, 2, 5, 17 }
local last = pick { downs, ups, keepers, keepers }
return nn.model {
  input = nn.float { channels, 360 },
  stream = { axis = 2, latency = 1000 },
  net = nn.sequential { chain(channels, 3, 12), pick(last)(channels, random(2, 3)) },
}
