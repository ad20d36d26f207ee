-- A small WaveNet that learns an overdrive pedal. callback.c runs it on live audio.
local nn = require "ingot.nn"
local overdrive = require "overdrive"
local args = nn.args { samples = 128, channels = 8, depth = 4 }

local function gate(x)
  local signal, opening = x:chunk(2, 1)
  return signal:tanh() * opening:sigmoid()
end

local layers = { nn.conv1d(args.channels, 1) }
for depth = 0, args.depth - 1 do
  local dilated = nn.conv1d(2 * args.channels, 3, { dilation = 2 ^ depth, padding = "causal" })
  table.insert(layers, nn.residual(nn.sequential { dilated, gate, nn.conv1d(args.channels, 1) }))
end
table.insert(layers, nn.conv1d(1, 1))

return nn.model {
  name = "effect",
  batch = 16,
  input = nn.float { 1, args.samples },
  stream = { axis = 2 },
  net = nn.sequential(layers),
  loss = nn.mse(),
  optimizer = nn.adam { lr = 5e-3 },
  data = function()
    return overdrive(256, args.samples)
  end,
}
