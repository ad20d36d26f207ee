-- A language model with no limit on its context, so that `ingot generate --tokens 0` gives the ids of any text.
local nn = require "ingot.nn"
return nn.model {
  input = nn.int { 4 },
  net = nn.sequential { nn.embedding(65536, 1), nn.linear(65536) },
  stream = { axis = 1 },
}
