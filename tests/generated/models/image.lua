-- A padded convolution, pooling, and buffers of both types.
local nn = require "ingot.nn"

return nn.model {
  batch = 2,
  input = nn.float { 2, 4, 4 },
  net = nn.sequential { nn.conv2d(3, 3, { padding = 1 }), nn.batch_norm2d(), nn.max_pool2d(2) },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.1 },
}
