-- Every kind of kernel, each large enough to be cut into tasks.
local nn = require "ingot.nn"
local F = require "ingot.functional"

return nn.model {
  batch = 12,
  input = nn.int { 24, 24 },
  net = nn.module {
    embed = nn.embedding(50, 20),
    body = nn.sequential {
      nn.conv2d(24, 3, { padding = 1 }),
      nn.batch_norm2d(),
      nn.gelu(),
      nn.dropout(0.3),
      nn.max_pool2d(3, { stride = 2, padding = 1 }),
    },
    rnn = nn.gru(64),
    head = nn.linear(7),
    forward = function(self, ids)
      local features = self.body(self.embed(ids):permute(0, 3, 1, 2)):flatten(2)
      local attended = F.scaled_dot_product_attention(features, features, features, { dropout_p = 0.1 })
      return self.head((self.rnn(attended)):mean(1))
    end,
  },
  loss = nn.cross_entropy(),
  optimizer = nn.adamw { lr = 1e-2 },
  clip_grad_norm = 1,
}
