-- A convolutional classifier for Fashion-MNIST. With D=/usr/share/datasets/fashion-mnist:
--   ingot train models/cnn.lua --input $D/train-images-idx3-ubyte.gz --target $D/train-labels-idx1-ubyte.gz \
--     --epochs 3 --save cnn.safetensors
local nn = require "ingot.nn"
local args = nn.args { channels = 16, hidden = 128 }

local function stage(channels)
  return nn.sequential {
    nn.conv2d(channels, 3, { padding = 1, bias = false }),
    nn.batch_norm2d(),
    nn.relu(),
    nn.max_pool2d(2),
  }
end

return nn.model {
  batch = 64,
  input = nn.float { 1, 28, 28 },
  net = nn.sequential {
    function(pixels)
      return pixels / 255
    end,
    stage(args.channels),
    stage(2 * args.channels),
    nn.flatten(),
    nn.linear(args.hidden),
    nn.relu(),
    nn.dropout(0.1),
    nn.linear(10),
  },
  loss = nn.cross_entropy(),
  optimizer = nn.adam { lr = 2e-3 },
  schedule = nn.exponential_lr(0.9992),
}
