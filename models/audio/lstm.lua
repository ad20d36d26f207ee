-- An LSTM that learns an overdrive pedal. callback.c runs it on live audio.
local nn = require "ingot.nn"
local overdrive = require "overdrive"
local args = nn.args { samples = 128, hidden = 32 }

return nn.model {
  name = "effect",
  batch = 16,
  input = nn.float { args.samples, 1 },
  stream = { axis = 1 },
  net = nn.sequential { nn.lstm(args.hidden), nn.linear(1) },
  loss = nn.mse(),
  optimizer = nn.adam { lr = 5e-3 },
  data = function()
    return overdrive(256, args.samples)
  end,
}
