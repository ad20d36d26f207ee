-- Calls every function of ingot.functional, with its keywords. The output has a number for each.
local F = require "ingot.functional"
local nn = require "ingot.nn"

local function calls(x)
  local y, mask, index = x:flip(1) * 0.5 + 0.1, x:gt(0), F.tensor({ 2, 0 }, { dtype = "int" })
  local positive, image, line = x:abs() + 0.5, x:reshape(1, 2, 2, 4), x:reshape(1, 4, 4)
  local gain, labels, probability = y:select(0, 0), F.tensor({ 0, 3, 1, 2 }, { dtype = "int" }), x:sigmoid()
  local list = {}
  local function keep(...)
    for _, value in ipairs { ... } do
      list[#list + 1] = value
    end
  end

  for name in
    (
      "abs sign floor ceil round square exp expm1 sin cos tan tanh sigmoid erf relu neg silu logsigmoid "
      .. "isnan isinf isfinite float int bool t contiguous detach requires_grad zeros_like ones_like"
    ):gmatch "%S+"
  do
    keep(F[name](x))
  end
  for name in ("sqrt rsqrt reciprocal log log1p log2 log10"):gmatch "%S+" do
    keep(positive[name](positive))
  end
  local binary = "add sub mul div floor_divide remainder fmod minimum maximum lt le gt ge eq ne matmul mm"
  for name in binary:gmatch "%S+" do
    keep(x[name](x, positive))
  end
  for name in ("sum mean var std amax amin argmax argmin logsumexp"):gmatch "%S+" do
    keep(x[name](x, 1, { keepdim = true }))
  end
  keep(x + y, x - y, x * y, x / positive, positive ^ y, -x, x % positive, positive:pow(2), x:lerp(y, 0.25))
  keep(x:clamp(-0.5, 0.5), x:clip(0, 1), x:to "bf16", x:to "f16", x:var(0, { correction = 0 }), x:norm(2, 1))
  keep(mask:logical_and(y:gt(0)), mask:logical_or(y:gt(0)), mask:logical_xor(y:gt(0)), mask:logical_not())
  keep(mask:any(1), mask:all(1), F.where(mask, x, y), x:masked_fill(mask, 2), x:softmax(-1), x:log_softmax(0))
  keep(x:cumsum(1), x:max(1))
  keep(x:min(0))
  keep(line:bmm(line), gain:dot(gain), gain:outer(gain), F.einsum("ij,kj->ik", x, y))
  keep(x:view(2, 8), image:flatten(1, 2), x:unflatten(1, { 2, 2 }), line:squeeze(0), x:unsqueeze(1))
  keep(gain:expand(2, 4), gain:expand_as(x), x:transpose(0, 1), image:permute(0, 3, 1, 2), image:movedim(1, 3))
  keep(x:roll(1, 1), x:narrow(1, 1, 2), x:unfold(1, 2, 2), x:tril(1), x:triu(-1), x:chunk(2, 0))
  keep(x:split({ 1, 3 }, 1))
  keep(x:unbind(0))
  keep(F.cat({ x, y }, 1), F.stack({ x, y }, 0), x:tile(1, 2), x:repeat_interleave(2, 1))
  keep(F.pad(line, { 1, 2 }, { value = 3 }), F.pad(line, { 1, 1 }, { mode = "reflect" }))
  keep(
    x:gather(1, labels:unsqueeze(1)),
    x:index_select(0, index),
    x:scatter_add(1, labels:unsqueeze(1), y:narrow(1, 0, 1))
  )
  keep(F.one_hot(labels, 4), F.zeros(2), F.ones(2), F.full({ 2 }, 3), F.full_like(x, 2), F.arange(1, 7, 2))
  keep(
    F.linspace(0, 1, 3),
    F.eye(2, 3),
    F.positions(x, 1),
    F.tensor { x:size(0), x:dim(), x:numel(), #x:sizes(), x:shape() }
  )
  keep(F.rand(2):lt(1), F.rand_like(x):ge(0), F.randn(2):isfinite(), F.randn_like(x):isfinite(), F.randint(1, 2, { 2 }))
  keep(F.scan(function(state, item)
    return state * 0.5 + item, state
  end, gain, x, { dim = 1, reverse = true }))
  local free = x:requires_grad()
  keep(F.grad(free:sin(), free, { grad_outputs = y }))

  keep(F.linear(x, y, gain), F.embedding(index, x), F.normalize(x, { dim = 0, eps = 1e-6 }), F.prelu(x, gain))
  keep(F.conv1d(line, y:reshape(2, 4, 2)), F.conv2d(image, y:reshape(2, 2, 2, 2), nil, { padding = 1 }))
  keep(F.conv_transpose1d(line, y:reshape(4, 2, 2)), F.conv_transpose2d(image, y:reshape(2, 2, 2, 2)))
  keep(F.max_pool1d(line, 2), F.max_pool2d(image, 2), F.avg_pool1d(line, 2), F.avg_pool2d(image, 2))
  keep(F.adaptive_avg_pool1d(line, 3), F.adaptive_avg_pool2d(image, 1), F.interpolate(image, { scale_factor = 2 }))
  keep(F.batch_norm(x, gain, gain:abs(), { weight = gain, bias = gain, training = false, momentum = 0.2, eps = 0.1 }))
  keep(
    F.layer_norm(x, { 4 }, { weight = gain, bias = gain, eps = 0.1 }),
    F.rms_norm(x, { 4 }, { weight = gain, eps = 0.1 })
  )
  keep(F.group_norm(line, 2, { weight = gain, bias = gain, eps = 0.1 }), F.dropout(x, 0.5), F.dropout2d(image, 0.5))
  keep(
    F.leaky_relu(x),
    F.elu(x),
    F.gelu(x, { approximate = "tanh" }),
    F.softplus(x),
    F.rope(image, { theta = 100, offset = 2 })
  )
  keep(
    F.scaled_dot_product_attention(
      image,
      image:narrow(1, 0, 1),
      image:narrow(1, 1, 1),
      { is_causal = true, enable_gqa = true, scale = 0.3, dropout_p = 0.1 }
    )
  )
  keep(F.scaled_dot_product_attention(line, line, line, { attn_mask = y }))
  keep(F.cross_entropy(x, labels), F.nll_loss(x, labels), F.mse_loss(x, y, { reduction = "sum" }), F.l1_loss(x, y))
  keep(F.huber_loss(x, y), F.smooth_l1_loss(x, y), F.binary_cross_entropy(probability, mask:float()))
  keep(F.binary_cross_entropy_with_logits(x, probability), F.tensor { x:dtype() == "float" and 1 or 0 })
  return list
end

return nn.model {
  input = nn.float { 4, 4 },
  net = function(x)
    return require "digest"(calls(x:select(0, 0)))
  end,
}
