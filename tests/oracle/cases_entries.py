"""Cases that call a script's own steps and functions. A twin has a method for each entry, which names its results."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from case import STEPS, Call, Case, Input, calls, ints, scaled
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.optim import lr_scheduler
from twins import SEED, Stepper, hashed, jacobian, named, uniform

Results = dict[str, Tensor]
ROWS = 131  # of a function's call: more than a batch, and no multiple of one. programs/exchange.h has it too.


def metrics(**values: Tensor) -> Results:
    return {f"metric.{key}": values[key] for key in sorted(values)}


def drifted(layer: nn.Module) -> nn.Module:
    """A copy that has moved away, so that using the one for the other would show."""
    twin = copy.deepcopy(layer).requires_grad_(False)
    for value in twin.parameters():
        value += 0.05 * torch.randn(value.shape)
    return twin


@torch.no_grad()
def follow(average: nn.Module, layer: nn.Module, decay: float) -> None:
    for mine, theirs in zip(average.parameters(), layer.parameters(), strict=True):
        mine.lerp_(theirs, 1 - decay)
    for mine, theirs in zip(average.buffers(), layer.buffers(), strict=True):
        mine.copy_(theirs)


def draws(key: int, entry: str) -> Iterator[int]:
    """The key of each F.rand in turn, in the function that an entry runs."""
    return (named(named(key, entry), f"{entry}#{draw}") for draw in itertools.count(1))


def normal(rand: Callable[[], Tensor]) -> Tensor:
    """F.randn, from two draws of F.rand."""
    return (-2 * (1 - rand().double()).log()).sqrt() * (2 * math.pi * rand().double()).cos()


class Gan(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.generator = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 2))
        self.critic = nn.Sequential(nn.Linear(2, 32), nn.LeakyReLU(), nn.Linear(32, 1))
        self.average = drifted(self.generator)
        parameters = list(self.generator.parameters())
        groups = [{"params": parameters[::2]}, {"params": parameters[1::2], "weight_decay": 0, "lr": 3e-2}]
        self.for_critic = Stepper(optim.Adam(self.critic.parameters(), lr=2e-3))
        self.for_generator = Stepper(optim.AdamW(groups, lr=1e-2))

    def learn(self, real: Tensor, noise: Tensor) -> Results:
        fake = self.generator(noise)
        critic_loss = (functional.softplus(-self.critic(real)) + functional.softplus(self.critic(fake))).mean()
        self.for_critic.minimize(critic_loss)
        generator_loss = functional.softplus(-self.critic(fake)).mean()
        self.for_generator.minimize(generator_loss)
        follow(self.average, self.generator, 0.9)
        return metrics(critic=critic_loss, generator=generator_loss)

    def sample(self, x: Tensor) -> Results:
        return {"output0": self.average(x)}


class Sac(nn.Module):
    """Its noise comes from Ingot's hash: of the seed, the call or the row, the entry, the draw and the element."""

    def __init__(self) -> None:
        super().__init__()

        def mlp(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))

        self.actor, self.critics = mlp(3, 2), nn.ModuleList([mlp(4, 1), mlp(4, 1)])
        self.targets = drifted(self.critics)
        self.log_alpha = nn.Parameter(torch.tensor(math.log(0.5)))
        self.for_actor = Stepper(optim.Adam(self.actor.parameters()))
        self.for_critics = Stepper(optim.Adam(self.critics.parameters()))
        self.for_alpha = Stepper(optim.Adam([self.log_alpha]))

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.actor(state).chunk(2, 1)
        policy = torch.distributions.Normal(mean, log_std.clamp(-20, 2).exp())
        raw = policy.mean + policy.stddev * noise.to(mean.dtype)
        return raw.tanh(), (policy.log_prob(raw) - (1 - raw.tanh().square() + 1e-6).log()).sum(1, keepdim=True)

    def update(self, state: Tensor, action: Tensor, reward: Tensor, **rest: Tensor) -> Results:
        after = rest["next"]
        keys = draws(hashed(SEED, self.for_actor.calls), "update")

        def rand() -> Tensor:
            return uniform(next(keys), action)

        def values(pair: nn.Module, states: Tensor, actions: Tensor) -> list[Tensor]:
            return [critic(torch.cat([states, actions], 1)) for critic in pair.children()]

        alpha = self.log_alpha.exp().detach()
        with torch.no_grad():
            next_action, next_density = self.sample(after, normal(rand))
            goal = reward + 0.99 * (torch.minimum(*values(self.targets, after, next_action)) - alpha * next_density)
        first, second = values(self.critics, state, action)
        critic_loss = functional.mse_loss(first, goal) + functional.mse_loss(second, goal)
        self.for_critics.minimize(critic_loss)

        chosen, density = self.sample(state, normal(rand))
        actor_loss = (alpha * density - torch.minimum(*values(self.critics, state, chosen))).mean()
        self.for_actor.minimize(actor_loss)
        self.for_alpha.minimize(-self.log_alpha.exp() * (density.detach() - 1).mean())
        follow(self.targets, self.critics, 0.995)
        return metrics(critic=critic_loss, actor=actor_loss)

    def act(self, x: Tensor) -> Results:
        return {"output0": self.actor(x)[:, :1].tanh()}

    def explore(self, x: Tensor) -> Results:
        keys = draws(SEED, "explore")

        def rand() -> Tensor:
            key = next(keys)
            return torch.stack([uniform(hashed(key, row), torch.empty(1)) for row in range(len(x))])

        return {"output0": self.sample(x, normal(rand))[0]}


def networks() -> list[Case]:
    """The workloads at their default sizes, for networks.c."""
    learn: Call = ("learn", {"real": scaled(0.5, 64, 2, offset=1), "noise": (64, 4)})
    update: Call = ("update", {"state": (100, 3), "action": (100, 1), "reward": (100, 1), "next": (100, 3)})
    actions: list[Call] = [(entry, {"x": (ROWS, 3)}) for entry in ("act", "explore")]
    return [
        calls("gan", Gan, *[learn] * STEPS, ("sample", {"x": (ROWS, 4)}), workload="gan"),
        calls("soft actor-critic", Sac, *[update] * STEPS, *actions, workload="sac"),
    ]


BATCH: dict[str, Input] = {"x": (4, 3), "y": (4, 2)}


def script(optimizers: str, **steps: str) -> str:
    """A model of the layers of `Heads`, whose steps are these statements on a `batch` and the optimizers `o`."""
    batch = "{ x = nn.float { 3 }, y = nn.float { 2 } }"
    listed = ", ".join(f"{key} = {{ input = {batch}, run = function(batch, o) {steps[key]} end }}" for key in steps)
    return f"""(function() local trunk, left, right = nn.linear(5), nn.linear(2), nn.linear(2)
      local function miss(head, batch) return F.mse_loss(head(trunk(batch.x):tanh()), batch.y) end
      return nn.model {{ batch = 4, net = nn.module {{ trunk = trunk, left = left, right = right }},
        optimizers = {{ {optimizers} }}, steps = {{ {listed} }} }} end)()"""


class Heads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.left, self.right = nn.Linear(3, 5), nn.Linear(5, 2), nn.Linear(5, 2)

    def miss(self, head: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        return functional.mse_loss(head(self.trunk(x).tanh()), y)


class Apart(Heads):
    LUA = script(
        """trunk = nn.sgd { params = trunk, lr = 0.5, momentum = 0.5, clip_grad_norm = 0.1, schedule = nn.step_lr(2) },
        heads = nn.adam { params = { left, "^right%." }, lr = 0.1, eps = 0.1, clip_grad_norm = 0.7,
          schedule = nn.cosine_annealing_lr(4, { eta_min = 0.01 }), groups = { { params = right, lr = 0.3 } } }""",
        learn="local loss = miss(left, batch) + miss(right, batch) o.heads:minimize(loss) o.trunk:minimize(loss)",
    )

    def __init__(self) -> None:
        super().__init__()
        sgd = optim.SGD(self.trunk.parameters(), lr=0.5, momentum=0.5)
        groups = [{"params": self.left.parameters()}, {"params": self.right.parameters(), "lr": 0.3}]
        self.steppers = [
            Stepper(sgd, lambda o: lr_scheduler.StepLR(o, 2), 0.1),
            Stepper(optim.Adam(groups, lr=0.1, eps=0.1), lambda o: lr_scheduler.CosineAnnealingLR(o, 4, 0.01), 0.7),
        ]

    def learn(self, x: Tensor, y: Tensor) -> Results:
        """Both gradients are those of the weights that made the loss."""
        loss = self.miss(self.left, x, y) + self.miss(self.right, x, y)
        self.zero_grad()
        loss.backward()
        for stepper in self.steppers:
            stepper.step()
        return metrics(loss=2 * loss)


class Shared(Heads):
    """One optimizer for every loss. As in PyTorch, a head that a loss does not reach keeps its state and its count."""

    def __init__(self, make: Callable[..., optim.Optimizer]) -> None:
        super().__init__()
        self.stepper = Stepper(make(self.parameters()), lambda o: lr_scheduler.ExponentialLR(o, 0.8), 1)

    def fit(self, head: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        loss = self.miss(head, x, y)
        self.stepper.minimize(loss)
        return loss

    def thrice(self, x: Tensor, y: Tensor) -> Results:
        return metrics(a=self.fit(self.left, x, y), b=self.fit(self.right, x, y), c=self.fit(self.left, x, y))

    def first(self, x: Tensor, y: Tensor) -> Results:
        return metrics(loss=self.fit(self.left, x, y))

    def second(self, x: Tensor, y: Tensor) -> Results:
        return metrics(loss=self.fit(self.right, x, y))


def shared(kind: str, options: str, make: Callable[..., optim.Optimizer]) -> list[Case]:
    lua = f"all = nn.{kind} {{ {options}, schedule = nn.exponential_lr(0.8), clip_grad_norm = 1 }}"
    thrice = """local function fit(head) local loss = miss(head, batch) o.all:minimize(loss) return loss end
      return { a = fit(left), b = fit(right), c = fit(left) }"""
    first, second = (f"o.all:minimize(miss({head}, batch))" for head in ("left", "right"))
    turns = ["first", "first", "second", "first", "second", "second"]
    return [
        calls(
            f"{kind} minimizes three times in a step",
            partial(Shared, make),
            *[("thrice", BATCH)] * STEPS,
            model=script(lua, thrice=thrice),
        ),
        calls(
            f"{kind} minimizes in two steps",
            partial(Shared, make),
            *((entry, BATCH) for entry in turns),
            model=script(lua, first=first, second=second),
        ),
    ]


class Normed(nn.Module):
    """With `teaches`, the step also calls the copy, whose own statistics then move until the update replaces them."""

    LUA = """(function() local layer = nn.sequential { nn.linear(2, { bias = false }), nn.batch_norm1d() }
      local average = nn.ema(layer, 0.7)
      return nn.model { batch = 4, net = nn.module { layer = layer, average = average },
        optimizers = { all = nn.sgd { lr = 0.3 } }, functions = { smooth = { input = nn.float { 3 }, run = average } },
        steps = { learn = { input = { x = nn.float { 3 }, y = nn.float { 2 } }, run = function(batch, o)
          o.all:minimize(F.mse_loss(layer(batch.x), batch.y%s)) average:update() end } } } end)()"""

    def __init__(self, teaches: bool) -> None:
        super().__init__()
        self.layer, self.teaches = nn.Sequential(nn.Linear(3, 2, bias=False), nn.BatchNorm1d(2)), teaches
        self.average = drifted(self.layer)
        self.stepper = Stepper(optim.SGD(self.layer.parameters(), lr=0.3))

    def learn(self, x: Tensor, y: Tensor) -> Results:
        loss = functional.mse_loss(self.train().layer(x), y + self.average(2 * x) if self.teaches else y)
        self.stepper.minimize(loss)
        follow(self.average, self.layer, 0.7)
        return metrics(loss=loss)

    def smooth(self, x: Tensor) -> Results:
        return {"output0": self.eval().average(x)}


def averages() -> list[Case]:
    smooth: Call = ("smooth", {"x": (6, 3)})
    return [
        calls(
            f"an average of a batch norm{' that teaches' * teaches}",
            partial(Normed, teaches),
            smooth,
            *[("learn", BATCH)] * STEPS,
            smooth,
            model=Normed.LUA % (" + average(2 * batch.x)" * teaches),
        )
        for teaches in (False, True)
    ]


class Plain(nn.Sequential):
    LUA = """nn.model { batch = %d, input = nn.float { 2, 3 }, jacobian = true,
      net = nn.sequential { nn.linear(9), nn.tanh(), nn.flatten(), nn.batch_norm1d(), nn.linear(4) } }"""

    def __init__(self) -> None:
        super().__init__(nn.Linear(3, 9), nn.Tanh(), nn.Flatten(), nn.BatchNorm1d(18), nn.Linear(18, 4))

    def jacobians(self, x: Tensor) -> Results:
        y = self.eval()(x.requires_grad_())
        return {"output0": y, "output1": jacobian(y, x)}

    jacobian = jacobians


class Keyed(nn.Module):
    """`energy` does not depend on `force`, and nothing has a derivative by the int."""

    LUA = """(function() local mix, kinds = nn.linear(2), nn.embedding(4, 2)
      return nn.model { batch = 3, net = nn.module { mix = mix, kinds = kinds }, functions = { move = { jacobian = true,
        input = { state = nn.float { 2, 3 }, force = nn.float { 2 }, kind = nn.int {} }, run = function(x)
          local pushed = x.force * kinds(x.kind)
          return { moved = (mix(x.state) * pushed:unsqueeze(1)):sin(), energy = x.state:square():sum({ 1, 2 }) }
        end } } } end)()"""

    def __init__(self) -> None:
        super().__init__()
        self.mix, self.kinds = nn.Linear(3, 2), nn.Embedding(4, 2)

    def move_jacobians(self, state: Tensor, force: Tensor, kind: Tensor) -> Results:
        inputs = {"force": force.requires_grad_(), "state": state.requires_grad_()}
        moved = (self.mix(state) * (force * self.kinds(kind)).unsqueeze(1)).sin()
        outputs = {"energy": state.square().sum([1, 2]), "moved": moved}
        outputs |= {f"{y}_by_{x}": jacobian(outputs[y], inputs[x]) for y in outputs for x in inputs}
        return {f"output{index}.{key}": value for index, (key, value) in enumerate(outputs.items())}

    move_jacobian = move_jacobians


def jacobians() -> list[Case]:
    """One row, fewer than a batch, and several batches with some left over."""
    counts = [("jacobian", 1), ("jacobians", 1), ("jacobians", 2), ("jacobians", 11)]
    plain: list[Call] = [(entry, {"x": (rows, 2, 3)}) for entry, rows in counts]
    keyed: list[Call] = [
        (f"move_{entry}", {"state": (rows, 2, 3), "force": (rows, 2), "kind": ints(4, rows)}) for entry, rows in counts
    ]
    return [
        *(calls(f"jacobians with a batch of {batch}", Plain, *plain, model=Plain.LUA % batch) for batch in (1, 4)),
        calls("jacobians of keyed fields", Keyed, *keyed, model=Keyed.LUA),
    ]


def entries() -> list[Case]:
    return [
        calls("a schedule and a norm for each optimizer", Apart, *[("learn", BATCH)] * STEPS, model=Apart.LUA),
        *shared("adamw", "lr = 0.1, weight_decay = 0.3", partial(optim.AdamW, lr=0.1, weight_decay=0.3)),
        *shared(
            "sgd", "lr = 0.3, momentum = 0.5, dampening = 0.3", partial(optim.SGD, lr=0.3, momentum=0.5, dampening=0.3)
        ),
        *averages(),
        *jacobians(),
    ]
