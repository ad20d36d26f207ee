-- A new float head on the features of a quantized body.
local F = require "ingot.functional"
local nn = require "ingot.nn"
local args =
  nn.args { body = "../tflite/cases/residual-int8.tflite", features = "average_pool_2d", height = 11, width = 9 }

return nn.model {
  input = nn.int8 { args.height, args.width, 3 },
  target = nn.int({}, { classes = 3 }),
  net = nn.module {
    body = nn.tflite(args.body, { outputs = { args.features } }),
    head = nn.linear(3),
    forward = function(self, image)
      return self.head(F.dequantize(self.body(image)):flatten(1))
    end,
  },
  loss = nn.cross_entropy(),
  optimizer = nn.adam { lr = 0.01 },
}
