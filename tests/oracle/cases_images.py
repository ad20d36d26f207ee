"""Cases for volumes, resampling, grids, patches and scatters that reduce."""

import math

from case import Case, ints, layer, op, positive, scaled, ties

VOLUME, IMAGE = (2, 2, 4, 5, 3), (1, 2, 7, 9)


def volumes() -> list[Case]:
    return [
        layer("nn.conv3d(3, { 2, 3, 2 }, { padding = 1, stride = 2 })", "Conv3d(2, 3, (2, 3, 2), 2, 1)", VOLUME),
        layer("nn.conv3d(4, 2, { groups = 2, dilation = 2 })", "Conv3d(2, 4, 2, dilation=2, groups=2)", VOLUME),
        layer("nn.conv3d(2, 3, { groups = 2, padding = 1 })", "Conv3d(2, 2, 3, padding=1, groups=2)", VOLUME),
        layer(
            "nn.conv_transpose3d(1, 3, { stride = 2, padding = 1 })", "ConvTranspose3d(2, 1, 3, 2, 1)", (1, 2, 2, 3, 2)
        ),
        op("F.max_pool3d(x, 2), F.avg_pool3d(x, 3, 2, 1), F.adaptive_avg_pool3d(x, { 3, 2, 1 })", VOLUME),
        op('F.interpolate(x, { size = { 3, 7, 4 }, mode = "trilinear" })', (1, 1, 4, 5, 3)),
    ]


def resizing() -> list[Case]:
    sizes = ["size = { 3, 13 }", "scale_factor = 1.3", "size = { 1, 4 }"]
    modes = ['"bicubic"', '"bicubic", align_corners = true', '"bicubic", antialias = true']
    modes += ['"bilinear", antialias = true', '"bilinear", antialias = true, align_corners = true']
    return [
        *(op(f"F.interpolate(x, {{ {size}, mode = {mode} }})", IMAGE) for size in sizes for mode in modes),
        # Where no extent changes, PyTorch's bicubic gradient is not that of its result.
        *(op(f"F.interpolate(x:detach(), {{ scale_factor = 1.1, mode = {mode} }})", IMAGE) for mode in modes),
    ]


def grids() -> list[Case]:
    forms = [
        f'F.grid_sample(x, y, "{mode}", "{padding}", {aligned})'
        for mode in ("bilinear", "nearest", "bicubic")
        for padding, aligned in [
            ("zeros", "false"),
            ("border", "true"),
            ("reflection", "false"),
            ("reflection", "true"),
        ]
    ]
    return [
        *(op(form, (2, 2, 4, 5), scaled(1.5, 2, 3, 4, 2)) for form in forms),
        op('F.grid_sample(x, y, "bilinear", "zeros", false)', VOLUME, scaled(0.7, 2, 2, 1, 3, 3)),
        op("F.affine_grid(x, { 2, 1, 3, 4 }, false), F.affine_grid(x, { 2, 1, 2, 3 }, true)", (2, 2, 3)),
        op("F.affine_grid(x, { 1, 1, 2, 1, 3 }, false)", (1, 3, 4)),
    ]


def neighbours() -> list[Case]:
    return [
        op("F.fold(x, { 4, 5 }, 2), F.fold(x, { 5, 8 }, 2, { dilation = 2, padding = 1, stride = 2 })", (2, 8, 12)),
        op("F.lp_pool2d(x, 2, 3, 2), F.lp_pool2d(x, 3, 2, { ceil_mode = true })", positive(*IMAGE)),
        op("F.lp_pool1d(x, 2, 3)", (2, 2, 7)),
        op("F.local_response_norm(x, 3, 0.5), F.local_response_norm(x, 4, 0.9, 0.6, 2)", (2, 5, 3)),
        op("x:logcumsumexp(1)", scaled(20, 2, 9)),
        op("x:detach():logcumsumexp(0)", [-math.inf, -math.inf, 1.0, math.inf, 2.0]),
    ]


def scatters() -> list[Case]:
    forms = [
        f'x:scatter_reduce(1, y, z, "{reduce}"), x:scatter_reduce(1, y, z, "{reduce}", {{ include_self = false }})'
        for reduce in ("sum", "prod", "mean", "amax", "amin")
    ]
    return [
        *(op(form, (3, 5), ints(4, 3, 7), (3, 7)) for form in forms),
        *(op(form, ties(2, 3), ints(3, 2, 9), ties(2, 9)) for form in forms[3:]),
        *(op(form, ints(9, 3, 4), ints(4, 2, 5), ints(9, 2, 5)) for form in forms),
    ]


def images() -> list[Case]:
    return [*volumes(), *resizing(), *grids(), *neighbours(), *scatters()]
