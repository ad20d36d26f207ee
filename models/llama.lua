-- Llama, under the names of transformers' LlamaForCausalLM. Without weights it has the sizes of SmolLM2-135M.
--   ingot generate models/llama.lua --weights SmolLM2-135M-Instruct --prompt "Gravity is"
--   ingot train models/llama.lua --weights SmolLM2-135M-Instruct --input book.txt -D lora=8 --save tuned.safetensors
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { tokens = 128, context = 8192, lora = 0, frozen = 0, checkpoint = false }
local published = nn.config {
  vocab_size = 49152,
  hidden_size = 576,
  intermediate_size = 1536,
  num_hidden_layers = 30,
  num_attention_heads = 9,
  num_key_value_heads = 3,
  max_position_embeddings = 8192,
  rms_norm_eps = 1e-5,
  rope_theta = 100000.0,
  tie_word_embeddings = true,
}

-- What transformers makes of each key.
local config = nn.config_keys(published, {
  library = "transformers",
  defaults = {
    vocab_size = 32000,
    hidden_size = 4096,
    intermediate_size = 11008,
    num_hidden_layers = 32,
    num_attention_heads = 32,
    max_position_embeddings = 2048,
    rms_norm_eps = 1e-6,
    rope_theta = 10000,
    rope_parameters = {},
    rope_scaling = {},
    tie_word_embeddings = false,
    attention_bias = false,
    attention_dropout = 0,
    mlp_bias = false,
    sliding_window = math.huge,
  },
  optional = { "head_dim", "num_key_value_heads", "pad_token_id" },
  only = {
    model_type = { "llama" },
    hidden_act = { "silu", "swish" },
    partial_rotary_factor = { 1 },
    rope_interleaved = {},
  },
  unused = "is_llama_config pretraining_tp",
})
local rope = nn.config_keys(next(config.rope_scaling) and config.rope_scaling or config.rope_parameters, {
  defaults = { rope_theta = config.rope_theta },
  only = { rope_type = { "default" }, type = { "default" }, partial_rotary_factor = { 1 } },
  unused = "*factor original_max_position_embeddings",
  strict = true,
})

local capacity = math.min(args.context, config.max_position_embeddings)
if config.sliding_window < capacity then
  error(("this script has no sliding_window, so it needs -D context=%s or less"):format(config.sliding_window))
end

local width, heads = config.hidden_size, config.num_attention_heads
local head_size, kv_heads = config.head_dim or width // heads, config.num_key_value_heads or heads
local rotation = { theta = rope.rope_theta }

local function norm()
  return nn.rms_norm { eps = config.rms_norm_eps }
end

local function split_heads(x)
  return x:unflatten(-1, { -1, head_size }):transpose(1, 2)
end

local function attention()
  local bias = { bias = config.attention_bias }
  local options = { is_causal = true, enable_gqa = true, dropout_p = config.attention_dropout }
  return nn.module {
    q_proj = nn.linear(heads * head_size, bias),
    k_proj = nn.linear(kv_heads * head_size, bias),
    v_proj = nn.linear(kv_heads * head_size, bias),
    o_proj = nn.linear(width, bias),
    forward = function(self, x)
      local q, k, v = split_heads(self.q_proj(x)), split_heads(self.k_proj(x)), split_heads(self.v_proj(x))
      local mixed = F.scaled_dot_product_attention(F.rope(q, rotation), F.rope(k, rotation), v, options)
      return self.o_proj(mixed:transpose(1, 2):flatten(2))
    end,
  }
end

local function mlp()
  local bias = { bias = config.mlp_bias }
  return nn.module {
    gate_proj = nn.linear(config.intermediate_size, bias),
    up_proj = nn.linear(config.intermediate_size, bias),
    down_proj = nn.linear(width, bias),
    forward = function(self, x)
      return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))
    end,
  }
end

local layers = {}
for index = 1, config.num_hidden_layers do
  local layer = nn.module {
    input_layernorm = norm(),
    self_attn = attention(),
    post_attention_layernorm = norm(),
    mlp = mlp(),
    forward = function(self, x)
      x = x + self.self_attn(self.input_layernorm(x))
      return x + self.mlp(self.post_attention_layernorm(x))
    end,
  }
  layer = index <= args.frozen and nn.frozen(layer) or layer
  layers[index] = args.checkpoint and nn.checkpoint(layer) or layer
end

local embed = nn.embedding(config.vocab_size, width, { padding_idx = config.pad_token_id })
local net = nn.module {
  model = {
    embed_tokens = args.frozen > 0 and nn.frozen(embed) or embed,
    layers = nn.sequential(layers),
    norm = norm(),
  },
  lm_head = nn.linear(config.vocab_size, { bias = false, weight = config.tie_word_embeddings and embed.weight or nil }),
  forward = function(self, ids)
    return self.lm_head(self.model.norm(self.model.layers(self.model.embed_tokens(ids))))
  end,
}
if args.lora > 0 then
  net = nn.lora(net, { r = args.lora, lora_alpha = 2 * args.lora, target_modules = { "q_proj", "v_proj" } })
end

return nn.model {
  batch = 2,
  input = nn.int { math.min(args.tokens, capacity) },
  net = net,
  loss = nn.cross_entropy(),
  optimizer = nn.adamw { lr = 1e-4 },
  stream = { axis = 1, capacity = capacity },
  load = { ignore = { "*.rotary_emb.inv_freq" } },
}
