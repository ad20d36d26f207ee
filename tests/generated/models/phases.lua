-- Inputs at the edges of the two passes: one starts a scan, and one is read only by a gradient rule.
local core = require "ingot.core"
local nn = require "ingot.nn"
local F = require "ingot.functional"

return nn.model {
  batch = 1,
  input = { first = nn.float { 2 }, items = nn.float { 2, 2 }, strength = nn.float { 2 } },
  net = nn.module {
    cell = nn.linear(2, { bias = false }),
    forward = function(self, input)
      local last = F.scan(function(state, item)
        local next = self.cell(state) + item
        return next, next
      end, input.first, input.items, { dim = 1 })
      return core.custom(last, { last, input.strength }, function(gradient, _, _, strength)
        return gradient * strength
      end)
    end,
  },
  optimizer = nn.sgd { lr = 0.1 },
}
