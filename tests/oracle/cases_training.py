"""Cases that train for five steps: optimizers, schedules, losses, stateful layers and the workloads."""

from case import Case, chances, ints, optimizer, train, translate, workload

LION = """nn.optimizer { lr = 0.01, state = { average = 0 }, update = function(weight, gradient, state, step)
  local direction = (state.average * 0.9 + gradient * 0.1):sign()
  state.average = state.average * 0.99 + gradient * 0.01
  return weight - step.lr * direction / step.count end }"""
OUT_OF_RANGE = [5, -1, 2**31 - 1, -(2**31)]


def optimizers() -> list[Case]:
    choices = {
        ("sgd", "SGD"): [
            "",
            "lr = 0.1, momentum = 0.9",
            "lr = 0.1, momentum = 0.9, nesterov = true, weight_decay = 0.1",
            "lr = 0.1, momentum = 0.5, dampening = 0.3",
        ],
        ("adam", "Adam"): [
            "",
            "lr = 0.1, betas = { 0.5, 0.7 }, eps = 0.01, weight_decay = 0.1",
            "lr = 0.1, betas = { 0.0, 0.5 }, amsgrad = true",
        ],
        ("adamw", "AdamW"): ["lr = 0.1", "lr = 0.1, betas = { 0.9, 0.99 }, weight_decay = 0.3"],
        ("rmsprop", "RMSprop"): ["", "alpha = 0.9, eps = 0.01, weight_decay = 0.1", "momentum = 0.9, centered = true"],
    }
    return [
        *(
            optimizer(f"nn.{name} {{ {text} }}", f"{twin}(p, {translate(text)})")
            for (name, twin), texts in choices.items()
            for text in texts
        ),
        optimizer('nn.adamw { lr = 0.1, moment_dtype = "bf16" }', "ShortAdamW(p, lr=0.1)"),
        optimizer(LION, "Lion(p, {'lr': 0.01})"),
    ]


def stepped(fields: str, twin: str, parts: bool = True) -> Case:
    return optimizer(
        "nn.sgd { lr = 0.5, momentum = 0.5 }", f"Stepper(SGD(p, lr=0.5, momentum=0.5), {twin})", fields, parts=parts
    )


def groups() -> list[Case]:
    """The first group that matches gives a parameter its options, and one schedule and one norm serve them all."""
    overlapping = '{ params = "^bias$", lr = 0.3, weight_decay = 0 }, { params = ".", betas = { 0.5, 0.7 } }'
    twin = "[{'params': p[1], 'lr': 0.3, 'weight_decay': 0}, {'params': p[0], 'betas': (0.5, 0.7)}]"
    faster = 'lr = 0.1, groups = { { params = "bias", lr = 0.4, momentum = 0.9 } }'
    stepper = "Stepper(SGD([{'params': p[0]}, {'params': p[1], 'lr': 0.4, 'momentum': 0.9}], lr=0.1), %s)"
    cosine = "schedule = nn.cosine_annealing_lr(4, { eta_min = 0.05 }), clip_grad_norm = 0.5"
    cosine_twin = stepper % "lambda o: CosineAnnealingLR(o, 4, 0.05), 0.5"
    return [
        optimizer(
            f"nn.adamw {{ lr = 0.1, weight_decay = 0.5, groups = {{ {overlapping} }} }}",
            f"AdamW({twin}, lr=0.1, weight_decay=0.5)",
        ),
        optimizer(f"nn.sgd {{ {faster} }}", cosine_twin, cosine),
        optimizer(f"nn.sgd {{ {faster}, {cosine} }}", cosine_twin),
        optimizer(f"nn.sgd {{ {faster} }}", stepper % "accumulate=2", "accumulate = 2", parts=False),
        optimizer(
            'nn.adam { lr = 0, groups = { { params = "weight", lr = 0.1, amsgrad = true } } }',
            "Adam([{'params': p[0], 'lr': 0.1, 'amsgrad': True}, {'params': p[1]}], lr=0)",
        ),
        optimizer(
            'nn.adamw { lr = 0.1, params = "weight", clip_grad_norm = 0.5, eps = 0.1 }',
            "Stepper(AdamW(p[:1], lr=0.1, eps=0.1), clip=0.5)",
        ),
    ]


def schedules() -> list[Case]:
    warm = (
        "nn.sequential_lr({ nn.linear_lr { start_factor = 0.1, total_iters = 2 }, nn.cosine_annealing_lr(4) }, { 2 })"
    )
    return [
        stepped("schedule = nn.step_lr(2, { gamma = 0.3 })", "lambda o: StepLR(o, 2, 0.3)"),
        stepped("schedule = nn.exponential_lr(0.7)", "lambda o: ExponentialLR(o, 0.7)"),
        stepped("schedule = nn.linear_lr { total_iters = 3 }", "lambda o: LinearLR(o, total_iters=3)"),
        stepped("schedule = nn.cosine_annealing_lr(3, { eta_min = 0.1 })", "lambda o: CosineAnnealingLR(o, 3, 0.1)"),
        stepped(
            f"schedule = {warm}", "lambda o: SequentialLR(o, [LinearLR(o, 0.1, 1, 2), CosineAnnealingLR(o, 4)], [2])"
        ),
        stepped(
            "schedule = function(lr, step) return lr / (step + 1) end", "lambda o: LambdaLR(o, lambda n: 1 / (n + 1))"
        ),
        stepped("clip_grad_norm = 0.5", "clip=0.5"),
        stepped("clip_grad_norm = 100", "clip=100"),
        stepped("accumulate = 2", "accumulate=2", parts=False),
        stepped(
            "accumulate = 2, clip_grad_norm = 1, schedule = nn.step_lr(1)", "lambda o: StepLR(o, 1), 1, 2", parts=False
        ),
    ]


def models() -> list[Case]:
    linear = ("nn.linear(5)", "Linear(3, 5)")
    entropy = ("nn.cross_entropy()", "F.cross_entropy")
    weighted = "weight = { 1, 2, 3, 0.5, 1 }, ignore_index = 2, label_smoothing = 0.1"
    normed = "nn.sequential { nn.conv2d(3, 2), nn.batch_norm2d(), nn.relu(), nn.flatten() }"
    frozen = "nn.sequential { nn.linear(4), nn.frozen(nn.linear(3)), nn.linear(2) }"
    decay = ("nn.adamw { lr = 0.01, weight_decay = 0.5 }", "AdamW(p, lr=0.01, weight_decay=0.5)")
    picked = "function(y, t) return y:gather(1, t):mean() end"
    return [
        train(linear, (4, 3), (4, 5), ("nn.l1()", "L1Loss()")),
        train(linear, (4, 3), (4, 5), ('nn.huber { delta = 0.5, reduction = "sum" }', "HuberLoss('sum', 0.5)")),
        train(
            linear,
            (4, 3),
            chances(4, 5),
            ("nn.bce_with_logits { pos_weight = 2 }", "BCEWithLogitsLoss(pos_weight=F.tensor(2.0))"),
        ),
        train(linear, (4, 3), chances(4, 5), entropy),
        train(
            linear,
            (9, 3),
            ints(5, 9),
            (f"nn.cross_entropy {{ {weighted} }}", f"partial(F.cross_entropy, {translate(weighted)})"),
        ),
        train(linear, (4, 3), ints(5, 4), entropy, decay, bad_target=OUT_OF_RANGE, parts=True),
        train(linear, (4, 3), ints(5, 4), ("nn.nll()", "F.nll_loss"), bad_target=OUT_OF_RANGE),
        train(linear, (4, 3), ints(5, 4, 2), (picked, "lambda y, t: y.gather(1, t).mean()"), bad_target=OUT_OF_RANGE),
        train(
            ("harness.tied(5, 3)", "tied(5, 3)"),
            ints(5, 3, 4),
            ints(5, 3, 4),
            entropy,
            decay,
            bad_input=OUT_OF_RANGE,
            bad_target=[5],
            parts=True,
        ),
        train(
            ("nn.sequential { nn.batch_norm1d(), nn.linear(5) }", "Sequential(BatchNorm1d(3), Linear(3, 5))"),
            (4, 3),
            ints(5, 4),
            entropy,
            bad_target=[5],
            parts=True,
        ),
        train((normed, "Sequential(Conv2d(2, 3, 2), BatchNorm2d(3), ReLU(), Flatten())"), (3, 2, 3, 3), (3, 12)),
        train(
            (frozen, "Sequential(Linear(3, 4), Linear(4, 3).requires_grad_(False), Linear(3, 2))"),
            (4, 3),
            (4, 2),
            optimizer=decay,
        ),
        train(('nn.cast_params("bf16", nn.linear(19))', "cast_linear(torch.bfloat16, Linear(3, 19))"), (2, 3), (2, 19)),
    ]


def tables() -> list[Case]:
    """Embeddings with more rows than a step looks up, and with some looked up twice."""
    few = ints(9, 3, 4)
    table = ("nn.embedding(40, 3)", "Embedding(40, 3, sparse=True)")
    padded = ("nn.embedding(40, 3, { padding_idx = 2 })", "Embedding(40, 3, padding_idx=2, sparse=True)")
    dense = (table[0], "Embedding(40, 3)")
    module = "nn.module {{ table = nn.embedding(40, 3), forward = function(self, x) return {} end }}".format
    twin = "Named(lambda self, x: {}, table=Embedding(40, 3, sparse=True))".format
    twice = (module("self.table(x) * self.table(x + 5)"), twin("self.table(x) * self.table(x + 5)"))
    steps = "function(sum, step) sum = sum:tanh() + self.table(step) return sum, sum end, F.zeros(3, 3), x, { dim = 1 }"
    scanned = (module(f"(select(2, F.scan({steps})))"), twin("running_tanh(self.table(x))"))
    sgd = ("nn.sgd { lr = 0.1 }", "SGD(p, lr=0.1)")
    adam = ("nn.sparse_adam { lr = 0.1 }", "SparseAdam(p, lr=0.1)")
    tuned = ("nn.sparse_adam { betas = { 0.5, 0.7 }, eps = 0.01 }", "SparseAdam(p, betas=(0.5, 0.7), eps=0.01)")
    decay = "schedule = nn.exponential_lr(0.7)"
    return [
        *(
            train(net, few, (3, 4, 3), optimizer=rule, bad_input=[40, -1])
            for net in (table, padded, twice, scanned)
            for rule in (sgd, adam)
        ),
        train(table, ints(2, 5, 15), (5, 15, 3), optimizer=tuned),
        train(table, ints(2, 1, 1), (1, 1, 3), optimizer=adam),
        *(
            train(
                table,
                few,
                (3, 4, 3),
                optimizer=(lua, f"Stepper({step}, lambda o: ExponentialLR(o, 0.7))"),
                fields=decay,
            )
            for lua, step in (sgd, adam)
        ),
        train(dense, few, (3, 4, 3), optimizer=(sgd[0], f"Stepper({sgd[1]}, clip=0.1)"), fields="clip_grad_norm = 0.1"),
    ]


def carried() -> list[Case]:
    """Truncated back-propagation: each batch goes on from the state that the one before left."""
    carry = "stream = { axis = 2, carry = true }"
    net = """nn.module { conv = nn.conv1d(3, 3, { dilation = 3, padding = "causal" }),
      rnn = nn.%s(4, { num_layers = 2 }),
      forward = function(self, x) return (self.rnn(self.conv(x):transpose(1, 2))) end }"""
    return [
        train((net % cell.lower(), f"Truncated({cell})"), (3, 2, 5), (3, 5, 4), fields=carry, parts=True)
        for cell in ("LSTM", "GRU")
    ]


def training() -> list[Case]:
    return [*optimizers(), *schedules(), *models(), *tables(), *carried(), *groups()]


def workloads() -> list[Case]:
    return [
        workload("mlp", 7, inputs=37, hidden=19, classes=3),
        workload("mlp", 1, inputs=1, hidden=1, classes=2),
        workload("mlp", 33, inputs=16, hidden=64, classes=10),
        workload("policy", 13, inputs=5, hidden=23, outputs=3),
        workload("policy", 1, inputs=3, hidden=8, outputs=1),
        workload("cnn", 3, channels=2, side=9, first=3, second=5, classes=4),
        workload("cnn", 2, channels=1, side=12, first=16, second=9, classes=3),
        *(workload("rnn", 3, cell=cell, steps=7, inputs=2, hidden=9, outputs=2) for cell in ("lstm", "gru", "rnn")),
        workload("rnn", 8, cell="lstm", steps=12, inputs=1, hidden=16, outputs=1),
        workload("rnn", 1, cell="gru", steps=1, inputs=3, hidden=1, outputs=1),
        workload("mobile", 3, channels=9, side=10),
        workload("block", 3, tokens=5, width=18, heads=3, kv_heads=1, hidden=11),
        workload("block", 1, tokens=9, width=16, heads=2, kv_heads=2, hidden=24),
        workload("llama", 3, tokens=7, vocab=13, depth=2, width=16, heads=4, kv_heads=2, hidden=19),
    ]
