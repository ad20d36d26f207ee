-- Squeezes a 28 x 28 image through a short code and draws it again. The images are their own targets:
--   IMAGES=/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
--   ingot train models/autoencoder.lua --input $IMAGES --target $IMAGES --save autoencoder.safetensors
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { code = 16 }

local halve = { stride = 2, padding = 1 }

return nn.model {
  batch = 64,
  input = nn.float { 1, 28, 28 },
  net = nn.module {
    encoder = nn.sequential {
      nn.conv2d(16, 4, halve),
      nn.relu(),
      nn.conv2d(32, 4, halve),
      nn.relu(),
      nn.flatten(),
      nn.linear(args.code),
    },
    decoder = nn.sequential {
      nn.linear(32 * 7 * 7),
      nn.relu(),
      nn.unflatten(1, { 32, 7, 7 }),
      nn.conv_transpose2d(16, 4, halve),
      nn.relu(),
      nn.conv_transpose2d(1, 4, halve),
      nn.sigmoid(),
    },
    forward = function(self, pixels)
      return self.decoder(self.encoder(pixels / 255)) * 255
    end,
  },
  loss = function(output, pixels)
    return F.mse_loss(output / 255, pixels / 255)
  end,
  optimizer = nn.adam { lr = 1e-3 },
}
