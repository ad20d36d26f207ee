-- A stream of bytes. Its checkpoint holds momentum and the state that training carries from segment to segment.
local nn = require "ingot.nn"
local config = nn.config { width = 2 }

return nn.model {
  batch = 2,
  input = nn.int { 8 },
  stream = { axis = 1, capacity = 32, carry = true },
  load = { ignore = { "unused.*" }, optional = { "2.*" }, optional_prefix = "model." },
  net = nn.sequential { nn.embedding(128, config.width), nn.lstm(3), nn.linear(128) },
  loss = nn.cross_entropy(),
  optimizer = nn.sgd { lr = 0.5, momentum = 0.9 },
}
