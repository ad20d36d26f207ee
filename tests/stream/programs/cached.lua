-- A language model whose output is wider than its input.
local nn = require "ingot.nn"

return nn.model {
  input = nn.int { 70 },
  stream = { axis = 1 },
  net = nn.module {
    embed = nn.embedding(5, 4),
    attention = nn.multihead_attention(2),
    forward = function(self, tokens)
      return (self.attention(self.embed(tokens), { is_causal = true }))
    end,
  },
}
