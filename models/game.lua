-- The value of each move in a game of catch, learnt by Q-learning while game.c plays.
local nn = require "ingot.nn"
local F = require "ingot.functional"

return nn.model {
  batch = 64,
  input = nn.float { 2 }, -- how far the ball is to the right of the paddle, and how high
  target = { move = nn.int {}, value = nn.float {} },
  net = nn.sequential { nn.linear(32), nn.relu(), nn.linear(32), nn.relu(), nn.linear(3) },
  loss = function(values, target)
    return F.mse_loss(values:gather(1, target.move:unsqueeze(1)):squeeze(1), target.value)
  end,
  optimizer = nn.adam { lr = 2e-3 },
}
