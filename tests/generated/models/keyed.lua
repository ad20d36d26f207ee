-- Keyed inputs, outputs and targets, metrics, and an update that stands apart from its gradients.
local nn = require "ingot.nn"
local F = require "ingot.functional"

return nn.model {
  batch = 3,
  input = { offset = nn.float {}, state = nn.float { 4 } },
  target = { action = nn.float { 2 }, reward = nn.float {} },
  net = nn.module {
    head = nn.linear(2),
    forward = function(self, input)
      local action = self.head(input.state)
      return { action = action, value = action:sum(-1) + input.offset }
    end,
  },
  loss = function(output, target)
    local action, value = F.mse_loss(output.action, target.action), F.mse_loss(output.value, target.reward)
    return action + value, { action = action, value = value }
  end,
  optimizer = nn.adam { lr = 0.01 },
  clip_grad_norm = 0.5,
}
