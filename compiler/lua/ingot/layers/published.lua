-- Reading the config.json of a published model, so that no key is passed over unseen.
local check = require "ingot.check"
local core = require "ingot.core"
local library = require "ingot.library"

---@class nn
local nn = library.nn

---@class ConfigRules
---@field defaults? table<string, any> keys that the script reads, with what an absent one means
---@field optional? string[] keys that it reads, and that may stay nil
---@field aliases? table<string, string> other names of those keys, which go before them
---@field only? table<string, any[]> keys of which it implements only these values; with none, the key must be unset
---@field unused? string keys that change no result, between spaces; `*` stands for any text
---@field library? "transformers" adds the keys that every model of that library has
---@field strict? boolean whether any other key is an error, and not only a warning

local TRANSFORMERS = {
  only = {
    add_cross_attention = {},
    attention_chunk_size = {},
    auto_map = {},
    configuration_files = {},
    is_causal = { true },
    is_encoder_decoder = {},
    layer_types = { "full_attention" },
    loss_type = { "ForCausalLM" },
    num_kv_shared_layers = { 0 },
    per_layer_config = {},
    pruned_heads = {},
    quantization_config = {},
    sliding_window = {},
    transformers_weights = { "model.safetensors" },
  },
  unused = [[
    _* *_version transformers.js_config architectures name_or_path tokenizer_class finetuning_task task_specific_params
    prefix id2label label2id num_labels problem_type dtype torch_dtype use_bfloat16 torchscript tf_legacy_loss
    *_implementation chunk_size_feed_forward gradient_checkpointing initializer_range is_decoder tie_encoder_decoder
    cross_attention_hidden_size output_* return_dict* use_cache *_token_id *_length max_new_tokens do_sample temperature
    top_k top_p typical_p early_stopping num_beam* num_return_sequences *_penalty *no_repeat_ngram_size bad_words_ids
    *suppress_tokens remove_invalid_values
  ]],
}

---@param value any
---@param allowed any[]
---@return any culprit nil if the value is allowed, or is a table of such values
local function first_refused(value, allowed)
  if type(value) == "table" then
    for _, item in pairs(value) do
      local culprit = first_refused(item, allowed)
      if culprit ~= nil then
        return #allowed > 0 and culprit or value
      end
    end
    return nil
  end
  for _, choice in ipairs(#allowed > 0 and allowed or { false }) do
    if value == choice then
      return nil
    end
  end
  return value
end

---@param key string
---@param value any
---@param allowed any[]
local function check_only(key, value, allowed)
  local culprit, shown = first_refused(value, allowed), {}
  if culprit == nil then
    return
  end
  check.that(#allowed > 0, "the configuration sets '%s', which this script does not implement", key)
  for index, choice in ipairs(allowed) do
    shown[index] = check.show(choice)
  end
  local choices = table.concat(shown, " or ")
  check.fail("the configuration's '%s' is %s, but this script implements only %s", key, check.show(culprit), choices)
end

---@param words string
---@return fun(key: string): boolean
local function matcher(words)
  local patterns = {}
  for word in words:gmatch "%S+" do
    patterns[#patterns + 1] = "^" .. word:gsub("[^%w*]", "%%%0"):gsub("%*", ".*") .. "$"
  end
  return function(key)
    for _, pattern in ipairs(patterns) do
      if key:find(pattern) then
        return true
      end
    end
    return false
  end
end

---The keys that the script reads, under their own names and with their defaults.
---@param config table<string, any>
---@param rules ConfigRules
---@return table<string, any>
local function read_keys(config, rules)
  local values = {}
  for _, key in ipairs(rules.optional) do
    values[key] = config[key]
  end
  for key in pairs(rules.defaults) do
    values[key] = config[key]
  end
  for alias, key in pairs(rules.aliases) do
    if config[alias] ~= nil then
      values[key] = nn.args({ [key] = config[alias] })[key] -- -D goes before both names
    end
  end
  for key, default in pairs(rules.defaults) do
    local value = values[key]
    if value == nil then
      values[key] = default
    elseif type(value) ~= type(default) or value ~= value then
      check.fail("the configuration's '%s' must be a %s, not %s", key, type(default), check.show(value))
    end
  end
  return values
end

---Accounts for every key of a configuration, or of a table in one, and gives those that the script reads.
---@param config table<string, any>
---@param rules ConfigRules
---@return table<string, any>
function nn.config_keys(config, rules)
  check.that(check.is_plain(config), "the configuration has %s in place of an object", check.show(config))
  rules = check.options(
    rules,
    { defaults = {}, optional = {}, aliases = {}, only = {}, unused = "", library = check.NONE, strict = false }
  )
  local shared = rules.library and check.choice(rules.library, "library", { "transformers" }) and TRANSFORMERS
    or { only = {}, unused = "" }
  for key, allowed in pairs(rules.only) do
    check_only(key, config[key], allowed)
  end
  local values, is_unused, unknown = read_keys(config, rules), matcher(rules.unused .. " " .. shared.unused), {}
  for key, value in pairs(config) do
    local is_known = values[key] ~= nil or rules.aliases[key] or rules.only[key]
    if not is_known and shared.only[key] then
      check_only(key, value, shared.only[key])
    elseif not is_known and not is_unused(tostring(key)) then
      check.that(not rules.strict, "the configuration sets '%s', which this script does not implement", key)
      unknown[#unknown + 1] = check.show(key)
    end
  end
  if #unknown > 0 then
    core.warn(
      "keys of the configuration that mean nothing to this model: "
        .. table.concat(unknown, ", ", 1, math.min(#unknown, 20))
    )
  end
  return values
end
