-- Makes every layer, loss, initialiser, optimizer and schedule, with its keywords. The output has a number for each
-- layer and loss.
local F = require "ingot.functional"
local nn = require "ingot.nn"
local init = nn.init

local on_rows = {
  nn.linear(nn.read_json("letters.json").width, { bias = false }),
  nn.identity(),
  nn.relu(),
  nn.sigmoid(),
  nn.tanh(),
  nn.silu(),
  nn.log_sigmoid(),
  nn.softmax(0),
  nn.log_softmax(1),
  nn.leaky_relu { negative_slope = 0.2 },
  nn.prelu { num_parameters = 4, init = 0.1 },
  nn.elu { alpha = 2 },
  nn.gelu { approximate = "none" },
  nn.softplus { beta = 2, threshold = 1 },
  nn.dropout(0.1),
  nn.unflatten(1, { 2, 2 }),
  nn.layer_norm { normalized_shape = { 4 }, eps = 0.1, elementwise_affine = true, bias = false },
  nn.rms_norm { normalized_shape = { 4 }, eps = 0.1, elementwise_affine = false },
  nn.residual(nn.frozen(nn.checkpoint(nn.linear(4)))),
  nn.cast_output("f16", nn.cast_params("bf16", nn.prelu())),
  nn.lora(
    nn.module {
      a = nn.linear(2),
      forward = function(self, x)
        return self.a(x)
      end,
    },
    { r = 1, lora_alpha = 2, target_modules = { "a" } }
  ),
  nn.sequential {
    nn.fork { nn.relu(), nn.tanh() },
    nn.parallel { nn.linear(1), nn.linear(1) },
    function(x)
      return x[1] + x[2]
    end,
  },
  nn.sequential {
    function(x)
      return x:gt(0):int()
    end,
    nn.embedding(2, 2, { padding_idx = 0 }),
  },
}
local on_lines = {
  nn.conv1d(2, 2, { stride = 1, padding = "causal", dilation = 2, groups = 2, bias = false }),
  nn.conv_transpose1d(2, 2, { stride = 2, padding = 1, output_padding = 1, dilation = 1, groups = 2, bias = true }),
  nn.max_pool1d(2, { stride = 3, padding = 1, dilation = 1, ceil_mode = true }),
  nn.avg_pool1d(2, { stride = 1, padding = 1, count_include_pad = false }),
  nn.adaptive_avg_pool1d(3),
  nn.upsample { size = 5, mode = "linear", align_corners = true },
  nn.batch_norm1d { eps = 0.1, momentum = 0.2, affine = false, track_running_stats = true },
  nn.group_norm(2, { eps = 0.1, affine = true }),
  nn.rnn(2, { nonlinearity = "relu", bias = false }),
  nn.gru(2, { bidirectional = true }),
  nn.lstm(1, { num_layers = 2, dropout = 0.1, batch_first = false }),
}
local on_images = {
  nn.conv2d(1, { 1, 3 }, { padding = "same", padding_mode = "replicate" }),
  nn.conv_transpose2d(1, 2),
  nn.max_pool2d(2),
  nn.avg_pool2d(2, { ceil_mode = true, divisor_override = 3 }),
  nn.adaptive_avg_pool2d { 1, 2 },
  nn.upsample { scale_factor = 2, mode = "bilinear" },
  nn.batch_norm2d(),
  nn.dropout2d(0.1),
  nn.flatten { start_dim = 1, end_dim = 2 },
}
local starts = {}
for index, start in ipairs {
  0.5,
  { { 1, 2 }, { 3, 4 } },
  init.zeros(),
  init.ones(),
  init.constant(2),
  init.eye(),
  init.uniform { a = -1, b = 1 },
  init.normal(0, 0.1),
  init.trunc_normal { mean = 0, std = 1, a = -1, b = 1 },
  init.xavier_normal(),
  init.xavier_uniform { gain = init.calculate_gain("leaky_relu", 0.1) },
  init.orthogonal { gain = 2 },
  init.kaiming_uniform { a = 1, mode = "fan_out" },
  init.kaiming_normal { nonlinearity = "relu" },
} do
  starts[index] = nn.parameter({ 2, 2 }, start)
end
local weight = { 1, 2, 3, 4 }
local on_labels = {
  nn.cross_entropy { weight = weight, ignore_index = 3, label_smoothing = 0.1, reduction = "sum" },
  nn.nll { weight = weight, ignore_index = 3 },
}
local on_values = {
  nn.mse(),
  nn.l1 { reduction = "none" },
  nn.huber { delta = 0.1 },
  nn.smooth_l1 { beta = 0.1 },
  nn.bce_with_logits { weight = weight, pos_weight = weight },
  nn.bce { weight = weight },
}
local optimizers = {
  nn.optimizer {
    lr = 0.1,
    state = { average = 0 },
    update = function(value, gradient, state, step)
      state.average = state.average + gradient
      return value - step.lr * state.average / step.count / #step.name
    end,
  },
  nn.sgd { lr = 0.1, momentum = 0.9, dampening = 0, weight_decay = 0.1, nesterov = true },
  nn.adam { lr = 0.1, betas = { 0.8, 0.9 }, eps = 1e-6, weight_decay = 0.1, amsgrad = true, moment_dtype = "bf16" },
  nn.rmsprop { lr = 0.1, alpha = 0.9, eps = 1e-6, weight_decay = 0.1, momentum = 0.1, centered = true },
}

return nn.model {
  input = nn.float { 4, 4 },
  net = nn.module {
    on_rows = on_rows,
    on_lines = on_lines,
    on_images = on_images,
    starts = starts,
    seen = nn.buffer({}, 3, { dtype = "int" }),
    attention = nn.multihead_attention(2, { dropout = 0.1, bias = false, kdim = 2, vdim = 2, batch_first = true }),
    forward = function(self, x)
      local rows, list = x:select(0, 0), { self.seen + ((nn.training() or self.training) and 1 or 0) }
      self.seen:update(self.seen + 1)
      local function through(layers, ...)
        for _, layer in ipairs(layers) do
          list[#list + 1] = layer(...)
        end
      end
      through(self.on_rows, rows)
      through(self.on_lines, x)
      through(self.on_images, x:reshape(1, 2, 2, 4))
      through(on_labels, rows, F.arange(0, 4))
      through(on_values, rows:sigmoid(), rows:flip(0):sigmoid())
      through({ self.attention }, x, x:narrow(2, 0, 2), x:narrow(2, 2, 2), {
        attn_mask = rows * 0.1,
        key_padding_mask = F.tensor { { 0, 0, 0, 1 } }:bool(),
        is_causal = true,
        need_weights = true,
        average_attn_weights = false,
      })
      table.move(self.starts, 1, #self.starts, #list + 1, list)
      return require "digest"(list)
    end,
  },
  loss = function(output)
    return output:square():mean()
  end,
  optimizer = optimizers[nn.args({ optimizer = 1 }).optimizer],
  schedule = nn.sequential_lr({
    nn.linear_lr { start_factor = 0.5, end_factor = 1, total_iters = 2 },
    nn.step_lr(1, { gamma = 0.5 }),
    nn.exponential_lr(0.9),
    nn.cosine_annealing_lr(4, { eta_min = 0.01 }),
  }, { 1, 2, 3 }),
}
