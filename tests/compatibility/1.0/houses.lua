-- Its files hold tied weights, running statistics, an adapter, names, standardisation and accumulating gradients.
local F = require "ingot.functional"
local nn = require "ingot.nn"
local args = nn.args { dropout = 0.25 }

local embed = nn.embedding(3, 6)

return nn.model {
  batch = 4,
  input = {
    size = nn.float({ 2 }, { columns = { "area", "rooms" }, standardize = true }),
    ward = nn.int({}, { columns = { "ward" }, classes = { "north", "centre", "south" } }),
  },
  target = {
    kind = nn.int({}, { columns = { "kind" }, classes = { "flat", "terrace", "detached" } }),
    price = nn.float({ 1 }, { columns = { "price" }, standardize = true }),
  },
  net = nn.module {
    embed = embed,
    body = nn.sequential { nn.linear(6, { bias = false }), nn.batch_norm1d(), nn.tanh(), nn.dropout(args.dropout) },
    kind = nn.linear(3, { weight = embed.weight }),
    price = nn.lora(nn.linear(1), { r = 2, lora_alpha = 4 }),
    forward = function(self, x)
      local hidden = self.body(x.size) + self.embed(x.ward)
      return { kind = self.kind(hidden), price = self.price(hidden) }
    end,
  },
  loss = function(output, target)
    local price_error = F.mse_loss(output.price, target.price)
    return F.cross_entropy(output.kind, target.kind) + price_error, { price_error = price_error }
  end,
  optimizer = nn.adamw { lr = 0.02, amsgrad = true },
  schedule = nn.cosine_annealing_lr(40),
  clip_grad_norm = 2,
  accumulate = 2,
}
