-- One stream keeps its rate around a stride, and has a knob. The other halves its rate.
local nn = require "ingot.nn"

local net = nn.module {
  down = nn.conv1d(3, 6, { stride = 3, padding = 2 }),
  up = nn.conv_transpose1d(2, 5, { stride = 3, padding = 1 }),
}

return nn.model {
  net = net,
  functions = {
    play = {
      input = { gain = nn.float({ 1 }, { per_call = true }), sound = nn.float { 1, 91 } },
      stream = { axis = 2, latency = 9 },
      run = function(x)
        return net.up(net.down(x.sound):tanh()):transpose(1, 2) * x.gain:unsqueeze(1)
      end,
    },
    halve = {
      input = nn.float { 90 },
      stream = { axis = 1 },
      run = function(x)
        return x:unflatten(1, { -1, 2 }):sum(2)
      end,
    },
  },
}
