"""Cases for Fourier transforms, windows, mel filters and the losses of sound."""

import math

import torch
import twins
from case import Case, op, refused, scaled, train
from torch import Tensor

REAL, COMPLEX = "torch.view_as_real", "torch.view_as_complex"


def mel_filters(bins: int, count: int, low: float, high: float, rate: int, slaney: bool) -> Tensor:
    edges, step = torch.tensor([low, high], dtype=torch.float64), math.log(6.4) / 27
    if slaney:
        ends = torch.where(edges < 1000, edges * 3 / 200, 15 + (edges / 1000).log() / step)
    else:
        ends = 2595 * (1 + edges / 700).log10()
    mels = torch.linspace(ends[0], ends[1], count + 2, dtype=torch.float64)[:, None]
    corners = (
        torch.where(mels < 15, mels * 200 / 3, 1000 * ((mels - 15) * step).exp())
        if slaney
        else 700 * (10 ** (mels / 2595) - 1)
    )
    distances, widths = torch.linspace(0, rate // 2, bins, dtype=torch.float64) - corners, corners.diff(dim=0)
    filters = torch.minimum(distances[:-2] / widths[:-1], -distances[2:] / widths[1:]).relu()
    return filters * 2 / (corners[2:] - corners[:-2]) if slaney else filters


def error_to_signal(output: Tensor, target: Tensor, share: float) -> Tensor:
    taps = torch.tensor([[[-share, 1.0]]], dtype=output.dtype)
    error, signal = (torch.conv1d(x, taps, padding=1)[..., :-1].square().sum() for x in (output - target, target))
    return error / signal


def stft_loss(output: Tensor, target: Tensor, *resolutions: tuple[int, int, int]) -> Tensor:
    """With eps = 0.01: the gradient of a bin near zero hangs on rounding."""
    terms = []
    for size, hop, length in resolutions:
        hann = torch.hann_window(length, dtype=output.dtype)
        x, y = (
            torch.stft(x[:, 0], size, hop, length, hann, return_complex=True).abs().clamp(0.1) for x in (output, target)
        )
        convergence = torch.linalg.matrix_norm(x - y) / torch.linalg.matrix_norm(y)
        terms.append(convergence.mean() + (x.log() - y.log()).abs().mean())
    return torch.stack(terms).mean()


twins.NAMESPACE |= {twin.__name__: twin for twin in (mel_filters, error_to_signal, stft_loss)}


def window(name: str, size: int, options: str = "") -> str:
    return f"torch.{name}_window({size}, {options}dtype=torch.float64)"


def transforms() -> list[Case]:
    def forward(lua: str, python: str, *shape: int) -> Case:
        return op((f"F.rfft(x{lua})", f"{REAL}(torch.fft.rfft(x{python}))"), scaled(0.1, *shape))

    def inverse(lua: str, python: str, *shape: int) -> Case:
        return op((f"F.irfft(x{lua})", f"torch.fft.irfft({COMPLEX}(x){python})"), (*shape, 2))

    return [
        *(forward("", "", 2, points) for points in (1, 2, 7, 32, 35, 37, 74, 400, 1024)),
        forward(", 50, 0, 'ortho'", ", 50, 0, 'ortho'", 9, 3),
        forward(", { n = 40, dim = 1, norm = 'forward' }", ", 40, 1, 'forward'", 2, 45, 2),
        *(inverse("", "", 2, bins) for bins in (2, 9, 38, 201, 513)),
        inverse(", 75, 0, 'ortho'", ", 75, 0, 'ortho'", 9, 3),
        inverse(", { n = 45, dim = -2, norm = 'forward' }", ", 45, -2, 'forward'", 30, 2),
        refused("function(x) return F.rfft(x, 1042) end", "the prime factor 521, but the limit is 512", (2, 8)),
        refused("function(x) return F.irfft(x) end", "a spectrum has a last axis of 2", (2, 8)),
    ]


def frames() -> list[Case]:
    def forward(lua: str, python: str, *shape: int) -> Case:
        return op((f"F.stft(x, {lua})", f"{REAL}(torch.stft(x, {python}, return_complex=True))"), scaled(0.2, *shape))

    def inverse(lua: str, python: str, *shape: int) -> Case:
        return op((f"F.istft(x, {lua})", f"torch.istft({COMPLEX}(x), {python})"), (*shape, 2))

    hann = ("64, { hop_length = 16, window = F.hann_window(64) }", f"64, 16, window={window('hann', 64)}")
    short = (
        "15, 4, 10, F.hamming_window(10), { normalized = true",
        f"15, 4, 10, {window('hamming', 10)}, normalized=True",
    )
    return [
        *(
            op((f"x * F.{name}_window({size}, {lua})", f"x * {window(name, size, f'{periodic}, ')}"), (size,))
            for name in ("hann", "hamming", "blackman")
            for size, lua, periodic in ((9, "true", True), (8, "false", False), (1, "true", True))
        ),
        forward(*hann, 2, 100),
        forward(short[0] + ", pad_mode = 'constant' }", short[1] + ", pad_mode='constant'", 33),
        forward("16, { center = false }", "16, center=False", 2, 30),
        inverse(*hann, 2, 33, 5),
        inverse(short[0] + ", length = 22 }", short[1] + ", length=22", 8, 6),
        inverse("16, { center = false, length = 31 }", "16, center=False, length=31", 2, 9, 4),
        refused("function(x) return F.stft(x, 8, { window = F.hann_window(6) }) end", "win_length is 8", (2, 20)),
    ]


def mels() -> list[Case]:
    def case(lua: str, filters: str, power: int) -> Case:
        spectrum = f"torch.stft(x, 64, 32, window={window('hann', 64)}, return_complex=True).abs() ** {power}"
        return op(
            (f"F.mel_spectrogram(x, {{ n_fft = 64, {lua} }})", f"mel_filters({filters}) @ {spectrum}"),
            scaled(0.2, 2, 99),
        )

    slaney = "f_min = 90, f_max = 3500, sample_rate = 8000, norm = 'slaney', mel_scale = 'slaney'"
    return [
        case("n_mels = 6", "33, 6, 0, 8000, 16000, False", 2),
        case(f"n_mels = 5, power = 1, {slaney}", "33, 5, 90, 3500, 8000, True", 1),
    ]


def losses() -> list[Case]:
    net, sound = ("nn.conv1d(1, 1)", "Conv1d(2, 1, 1)"), ((3, 2, 70), (3, 1, 70))
    resolutions = "{ fft_sizes = { 64, 16 }, hop_sizes = { 9, 4 }, win_lengths = { 40, 16 }, eps = 0.01 }"
    return [
        train(net, *sound, ("nn.esr()", "lambda y, t: error_to_signal(y, t, 0)")),
        train(net, *sound, ("nn.esr { pre_emphasis = 0.85 }", "lambda y, t: error_to_signal(y, t, 0.85)")),
        op((f"nn.stft_loss {resolutions}(x, y)", "stft_loss(x, y, (64, 9, 40), (16, 4, 16))"), (3, 1, 70), (3, 1, 70)),
    ]


def spectra() -> list[Case]:
    return transforms() + frames() + mels() + losses()
