-- Nets that stream, chosen by -D net=NAME. Most take 75 steps, which is more than one block of an attention cache.
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { net = "recurrent", capacity = 130, outputs = 50 }

local STEPS = 75
local nets = {}

function nets.recurrent()
  return {
    input = nn.float { STEPS, 3 },
    stream = { axis = 1 },
    net = nn.module {
      lstm = nn.lstm(8, { num_layers = 2 }),
      gru = nn.gru(5),
      rnn = nn.rnn(5),
      start = nn.parameter({ 1, 1, 5 }, nn.init.uniform(-1, 1)),
      forward = function(self, x)
        x = self.gru((self.lstm(x)), self.start:expand(1, x:size(0), 5))
        return (self.rnn((self.rnn(x)))) -- two calls of one layer have a state each
      end,
    },
  }
end

function nets.convolutions()
  return {
    input = nn.float { 2, STEPS },
    stream = { axis = -1 },
    net = nn.sequential {
      nn.conv1d(6, 3, { padding = "causal" }),
      nn.batch_norm1d(),
      function(x)
        return F.pad(x, { 40, 0 }):tanh()
      end,
      nn.conv1d(6, 2, { dilation = 40, groups = 2 }),
      nn.module {
        conv = nn.conv1d(4, 3, { padding = 4, dilation = 2 }),
        forward = function(self, x)
          return self.conv(x):narrow(2, 0, x:size(2))
        end,
      },
      function(x)
        return F.max_pool1d(F.pad(x - 5, { 3, 0 }, { value = -math.huge }), 4, 1) + F.pad(x, { 1, -1 })
      end,
    },
  }
end

function nets.keyed_scans()
  return {
    input = { signal = nn.float { STEPS, 4 }, note = nn.int { STEPS } },
    stream = { axis = 1 },
    net = nn.module {
      embed = nn.embedding(7, 4),
      forward = function(self, x)
        local signal = x.signal + self.embed(x.note)
        local first = { level = F.ones(signal:size(0), 4), open = F.zeros(signal:size(0), 4):gt(0) }
        local _, level = F.scan(function(state, item)
          local level = F.where(state.open, state.level * 0.9 + item, state.level)
          return { level = level, open = state.open:logical_not() }, level
        end, first, signal, { dim = 1 })
        level = level:topk(3) + level:tanh():cumprod(1):narrow(2, 0, 3)
        return { level = level:cumsum(2):transpose(1, 2), total = x.note:cumsum(1) + F.positions(signal, 1) }
      end,
    },
  }
end

function nets.llama()
  local function heads(x)
    return x:unflatten(-1, { -1, 8 }):transpose(1, 2)
  end
  return {
    input = nn.int { STEPS },
    stream = { axis = 1, capacity = args.capacity },
    net = nn.module {
      embed = nn.embedding(7, 16),
      q = nn.linear(32),
      k = nn.linear(16),
      v = nn.linear(16),
      norm = nn.rms_norm(),
      head = nn.linear(args.outputs, { bias = false }),
      forward = function(self, tokens)
        local x = self.embed(tokens)
        local q, k, v = F.rope(heads(self.q(x))), F.rope(heads(self.k(x))), heads(self.v(x))
        x = F.scaled_dot_product_attention(q, k, v, { is_causal = true, enable_gqa = true })
        return self.head(self.norm(x:transpose(1, 2):flatten(2)))
      end,
    },
  }
end

function nets.gpt()
  return {
    input = nn.float { STEPS, 6 },
    stream = { axis = 1 },
    net = nn.module {
      positions = nn.embedding(STEPS, 6),
      attention = nn.multihead_attention(2),
      memory = nn.parameter({ 1, 3, 6 }, nn.init.uniform(-1, 1)),
      forward = function(self, x)
        x = x + self.positions(F.positions(x, 1))
        x = x + self.attention(x, { is_causal = true })
        local memory = self.memory:expand(x:size(0), 3, 6)
        return x + self.attention(x, memory, memory)
      end,
    },
  }
end

function nets.sliding()
  return {
    input = nn.float { STEPS, 8 },
    stream = { axis = 1 },
    net = nn.module {
      attention = nn.multihead_attention(2),
      forward = function(self, x)
        x = x + self.attention(x, { is_causal = true, window = 5 })
        local q = F.rope(x:unflatten(-1, { 4, 2 }):transpose(1, 2))
        local k = q:narrow(1, 1, 2)
        x = F.scaled_dot_product_attention(q, k, k * 2, { is_causal = true, window = 40, enable_gqa = true })
        return x:transpose(1, 2):flatten(2)
      end,
    },
  }
end

function nets.knobs()
  return {
    input = { knob = nn.float({ 2 }, { per_call = true }), signal = nn.float { 1, STEPS } },
    stream = { axis = 2, latency = 1 },
    net = nn.module {
      conv = nn.conv1d(4, 3, { padding = 1 }),
      gain = nn.linear(4),
      gru = nn.gru(4),
      forward = function(self, x)
        local y = self.conv(F.cat({ x.signal, x.knob:unsqueeze(2):expand(-1, -1, x.signal:size(2)) }, 1))
        return (self.gru((y * self.gain(x.knob):unsqueeze(2)):transpose(1, 2)))
      end,
    },
  }
end

function nets.rates()
  return {
    input = nn.float { 2, 78 },
    stream = { axis = 2, latency = 6 },
    net = nn.module {
      down = nn.conv1d(3, 4, { stride = 2, padding = "causal" }),
      up = nn.conv_transpose1d(2, 7, { stride = 5 }),
      forward = function(self, x)
        local low = F.avg_pool1d(self.down(x), 3, { padding = 1, count_include_pad = false })
        local high = F.interpolate(x, { scale_factor = 3, mode = "linear" })
        return { low = low, high = high, odd = self.up(low) }
      end,
    },
  }
end

function nets.mel()
  return {
    input = nn.float { 200 },
    stream = { axis = 1, latency = 8 },
    net = function(x)
      return F.mel_spectrogram(x, { n_fft = 16, hop_length = 8, n_mels = 3 })
    end,
  }
end

-- Junk must not fail the checks of indices, nor get into a cache.
function nets.late_tokens()
  return {
    input = nn.int { 76 },
    stream = { axis = 1, latency = 3 },
    net = nn.module {
      embed = nn.embedding(7, 4),
      attention = nn.multihead_attention(2),
      positions = nn.embedding(38, 4),
      forward = function(self, tokens)
        local next_token = F.pad(tokens + 3, { -2, 2 }, { value = 3 }) - 3
        local _, walked = F.scan(function(_, token)
          return 0, self.embed(token - 3)
        end, 0, next_token + 3, { dim = 1 })
        local x = (self.embed(next_token) + walked):unflatten(1, { -1, 2 }):sum(2)
        x = x + self.positions(F.positions(x, 1))
        return self.attention(x, { is_causal = true }):reshape(x:size(0), -1, 2)
      end,
    },
  }
end

function nets.steady_and_rounded_up()
  return {
    input = nn.float { 2, STEPS + 1 },
    stream = { axis = 2, latency = 2 },
    net = function(x)
      return { ones = F.ones_like(x), pooled = F.avg_pool1d(x, 3, { stride = 2, ceil_mode = true }) }
    end,
  }
end

function nets.quantized()
  return {
    input = nn.uint8 { 1, 8 },
    stream = { axis = 2, latency = 9 },
    net = function(x)
      local held = F.avg_pool1d(F.pad(F.dequantize(x, 1 / 128, 128), { -1, 1 }), 4):repeat_interleave(4, 2)
      return F.quantize(held, 1 / 64, 100, { dtype = "uint8" })
    end,
  }
end

function nets.across_frequency()
  return {
    input = nn.float { 2, 5, STEPS },
    stream = { axis = 3 },
    net = nn.sequential {
      function(x)
        return F.pad(x, { 1, 0 }):cumsum(2)
      end,
      nn.conv2d(3, { 3, 2 }, { stride = { 2, 1 } }),
      nn.conv_transpose2d(2, { 3, 1 }, { stride = { 2, 1 } }),
    },
  }
end

return nn.model(nets[args.net]())
