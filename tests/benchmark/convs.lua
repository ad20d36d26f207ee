-- Strided and depthwise convolutions, for the benchmark's sweep.
local nn = require "ingot.nn"
local args = nn.args { channels = 3, side = 32, width = 32, kernel = 3, stride = 1, groups = 1, classes = 10 }

return nn.model {
  batch = 32,
  input = nn.float { args.channels, args.side, args.side },
  net = nn.sequential {
    nn.conv2d(args.width, 3, { stride = 2, padding = 1 }),
    nn.relu(),
    nn.conv2d(args.width, args.kernel, { stride = args.stride, padding = args.kernel // 2, groups = args.groups }),
    nn.relu(),
    nn.conv2d(args.width, 1),
    nn.relu(),
    nn.flatten(),
    nn.linear(args.classes),
  },
  loss = nn.cross_entropy(),
  optimizer = nn.adam { lr = 1e-3 },
}
