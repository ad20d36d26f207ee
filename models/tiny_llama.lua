-- A small Llama that predicts the next byte. Without --input it learns the multiplication table:
--   ingot train models/tiny_llama.lua --epochs 20        (or with -D bf16=true, for mixed precision)
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { tokens = 32, depth = 2, width = 64, heads = 4, kv_heads = 2, hidden = 128, bf16 = false }

local head_size = args.width // args.heads

local function projection(outputs)
  return nn.linear(outputs, { bias = false })
end

local function split_heads(x)
  return x:unflatten(-1, { -1, head_size }):transpose(1, 2)
end

local function block()
  return nn.module {
    norm1 = nn.rms_norm { eps = 1e-5 },
    q = projection(args.width),
    k = projection(args.kv_heads * head_size),
    v = projection(args.kv_heads * head_size),
    o = projection(args.width),
    norm2 = nn.rms_norm { eps = 1e-5 },
    gate = projection(args.hidden),
    up = projection(args.hidden),
    down = projection(args.width),
    forward = function(self, x)
      local h = self.norm1(x)
      local q, k, v = split_heads(self.q(h)), split_heads(self.k(h)), split_heads(self.v(h))
      local mixed = F.scaled_dot_product_attention(F.rope(q), F.rope(k), v, { is_causal = true, enable_gqa = true })
      x = x + self.o(mixed:transpose(1, 2):flatten(2))
      h = self.norm2(x)
      return x + self.down(F.silu(self.gate(h)) * self.up(h))
    end,
  }
end

local layers = { nn.embedding(256, args.width) }
for _ = 1, args.depth do
  table.insert(layers, args.bf16 and nn.cast_output("bf16", nn.cast_params("bf16", block())) or block())
end
table.insert(layers, nn.rms_norm { eps = 1e-5 })
table.insert(layers, projection(256))

return nn.model {
  batch = 16,
  input = nn.int { args.tokens },
  net = nn.sequential(layers),
  loss = nn.cross_entropy(),
  optimizer = nn.adamw { lr = 3e-3, betas = { 0.9, 0.99 }, moment_dtype = args.bf16 and "bf16" or "float" },
  schedule = nn.linear_lr { start_factor = 0.1, total_iters = 20 },
  data = function()
    local inputs, targets = {}, {}
    for row = 1, 512 do
      local text = ""
      while #text <= args.tokens do
        local a, b = math.random(9), math.random(9)
        text = text .. ("%d*%d=%d "):format(a, b, a * b)
      end
      inputs[row], targets[row] = { text:byte(1, args.tokens) }, { text:byte(2, args.tokens + 1) }
    end
    return inputs, targets
  end,
}
