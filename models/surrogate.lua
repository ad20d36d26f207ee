-- Stands in for a simulation of a two-jointed arm. solver.c trains it and asks for its Jacobian.
local nn = require "ingot.nn"

return nn.model {
  batch = 32,
  input = nn.float { 2 }, -- the angles of the shoulder and the elbow
  net = nn.sequential { nn.linear(32), nn.tanh(), nn.linear(32), nn.tanh(), nn.linear(2) },
  loss = nn.mse(),
  optimizer = nn.adam(),
  jacobian = true,
}
