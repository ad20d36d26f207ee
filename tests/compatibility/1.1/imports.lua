-- A new head on each kind of model file.
local F = require "ingot.functional"
local nn = require "ingot.nn"

return nn.model {
  input = nn.float { 4 },
  net = nn.module {
    onnx = nn.frozen(nn.onnx("summer.onnx", { outputs = { "y" } })),
    nam = nn.frozen(nn.nam("amp.nam", { sample_rate = 8000 })),
    tflite = nn.tflite "dense.tflite",
    head = nn.linear(2),
    forward = function(self, x)
      local byte = F.quantize(x, 0.05, -3, { dtype = "int8", rounding = "away" })
      local quantized = self.tflite(F.dequantize(byte, 0.05, -3):tile { 1, 10 })
      return self.head(F.cat({ self.onnx(x, F.zeros(x:size(0), 2)), self.nam(x), quantized }, 1))
    end,
  },
  loss = nn.mse(),
  optimizer = nn.sgd { lr = 0.1 },
}
