-- GPT-2, under the names of transformers' GPT2LMHeadModel. Without weights it has the sizes of the smallest one.
--   ingot generate models/gpt2.lua --weights gpt2 --prompt "The meaning of life is"
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { tokens = 128, dropout = true, lora = 0, checkpoint = false }
local published = nn.config { vocab_size = 50257, n_positions = 1024, n_embd = 768, n_layer = 12, n_head = 12 }

-- What transformers makes of each key.
local config = nn.config_keys(published, {
  library = "transformers",
  defaults = {
    vocab_size = 50257,
    n_positions = 1024,
    n_embd = 768,
    n_layer = 12,
    n_head = 12,
    activation_function = "gelu_new",
    layer_norm_epsilon = 1e-5,
    attn_pdrop = 0.1,
    embd_pdrop = 0.1,
    resid_pdrop = 0.1,
    scale_attn_weights = true,
    scale_attn_by_inverse_layer_idx = false,
    tie_word_embeddings = true,
  },
  optional = { "n_inner" },
  aliases = {
    hidden_size = "n_embd",
    max_position_embeddings = "n_positions",
    num_attention_heads = "n_head",
    num_hidden_layers = "n_layer",
  },
  only = {
    model_type = { "gpt2" },
    activation_function = {
      "gelu",
      "gelu_python",
      "gelu_new",
      "gelu_fast",
      "gelu_accurate",
      "gelu_pytorch_tanh",
      "gelu_python_tanh",
    },
  },
  unused = "n_ctx n_special predict_special_tokens reorder_and_upcast_attn summary_*",
})
local is_exact = config.activation_function == "gelu" or config.activation_function == "gelu_python"

local width = config.n_embd

local function rate(key)
  return args.dropout and config[key] or 0
end

local function norm()
  return nn.layer_norm { eps = config.layer_norm_epsilon }
end

-- A linear layer whose weight is [in, out].
local function dense(inputs, outputs)
  return nn.module {
    weight = nn.parameter({ inputs, outputs }, nn.init.normal(0, 0.02)),
    bias = nn.parameter({ outputs }, 0.0),
    forward = function(self, x)
      return x:matmul(self.weight) + self.bias
    end,
  }
end

local function attention(layer)
  local scale = config.scale_attn_weights and (width / config.n_head) ^ -0.5 or 1
  local options = { is_causal = true, dropout_p = rate "attn_pdrop" }
  options.scale = config.scale_attn_by_inverse_layer_idx and scale / layer or scale
  return nn.module {
    c_attn = dense(width, 3 * width),
    c_proj = dense(width, width),
    forward = function(self, x)
      local heads = self.c_attn(x):unflatten(-1, { 3, config.n_head, -1 }):permute(2, 0, 3, 1, 4)
      local q, k, v = heads:select(0, 0), heads:select(0, 1), heads:select(0, 2)
      local mixed = F.scaled_dot_product_attention(q, k, v, options)
      return self.c_proj(mixed:transpose(1, 2):flatten(2))
    end,
  }
end

local blocks, hidden = {}, config.n_inner or (4 * width)
for index = 1, config.n_layer do
  local block = nn.module {
    ln_1 = norm(),
    attn = attention(index),
    ln_2 = norm(),
    mlp = { c_fc = dense(width, hidden), c_proj = dense(hidden, width) },
    forward = function(self, x)
      x = x + F.dropout(self.attn(self.ln_1(x)), rate "resid_pdrop")
      local h = F.gelu(self.mlp.c_fc(self.ln_2(x)), { approximate = is_exact and "none" or "tanh" })
      return x + F.dropout(self.mlp.c_proj(h), rate "resid_pdrop")
    end,
  }
  blocks[index] = args.checkpoint and nn.checkpoint(block) or block
end

local function embedding(count)
  return nn.embedding(count, width, { weight = nn.parameter({ count, width }, nn.init.normal(0, 0.02)) })
end

local wte = embedding(config.vocab_size)
local tied = config.tie_word_embeddings and wte.weight or nil
local net = nn.module {
  transformer = { wte = wte, wpe = embedding(config.n_positions), h = nn.sequential(blocks), ln_f = norm() },
  lm_head = nn.linear(config.vocab_size, { bias = false, weight = tied }),
  forward = function(self, ids)
    local body = self.transformer
    local x = F.dropout(body.wte(ids) + body.wpe(F.positions(ids, 1)), rate "embd_pdrop")
    return self.lm_head(body.ln_f(body.h(x)))
  end,
}
if args.lora > 0 then
  net = nn.lora(net, { r = args.lora, lora_alpha = 2 * args.lora, target_modules = { "c_attn" } })
end

return nn.model {
  batch = 2,
  input = nn.int { math.min(args.tokens, config.n_positions) },
  net = net,
  loss = nn.cross_entropy(),
  optimizer = nn.adamw { lr = 1e-4 },
  stream = { axis = 1, capacity = config.n_positions },
  load = { ignore = { "*.attn.bias", "*.attn.masked_bias" }, optional_prefix = "transformer." },
}
