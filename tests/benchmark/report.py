"""The benchmark's results as Markdown tables and an SVG chart."""

from html import escape
from typing import Any

from contenders import PEERS
from jobs import STREAM_STEPS

type Row = dict[str, Any]

ENOUGH_OF_PEAK = 0.7  # what a sweep's job may reach instead of its ratio
NOISE = 1.05


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def table(title: str, header: list[str], lines: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *lines])


def fastest_peer(row: Row) -> tuple[str, float] | None:
    """Its name, and how many times faster Ingot is."""
    name = min((name for name in PEERS if name in row["times"]), key=row["times"].get, default=None)
    return (name, row["times"][name] / row["times"]["Ingot"]) if name else None


def race_table(title: str, rows: list[Row], peak: float, or_peak: bool = False) -> str:
    names = [name for name in ["Ingot", "Ingot, 1 thread", *PEERS] if any(name in row["times"] for row in rows)]
    lines = []
    for row in rows:
        times, fastest = row["times"], fastest_peer(row)
        share = row["flops"] / times["Ingot"] / 1e3 / (peak * row["threads"])
        met = bool(fastest and fastest[1] >= row["target"]) or (or_peak and share >= ENOUGH_OF_PEAK)
        met &= times["Ingot"] <= NOISE * times.get("Ingot, 1 thread", times["Ingot"])
        against = [f"{fastest[1]:.2f}", figure(row["target"]), verdict(met)] if fastest else ["", "", ""]
        lines.append([row["job"], *(figure(times.get(name)) for name in names), f"{share:.0%}", *against])
    return table(f"{title} (µs)", ["Job", *names, "Of peak", "Times the fastest peer", "Target", "Met"], lines)


def engine_table(title: str, rows: list[Row], slower: str, quicker: str, at_most: bool, scale: float = 1) -> str:
    lines = []
    for row in rows:
        ratio = row["times"][slower] / row["times"][quicker]
        met = ratio <= row["target"] if at_most else ratio >= row["target"]
        times = [figure(scale * row["times"][engine]) for engine in (slower, quicker)]
        lines.append([row["job"], *times, f"{ratio:.2f}", figure(row["target"]), verdict(met)])
    return table(title, ["Job", slower, quicker, "Ratio", "At most" if at_most else "At least", "Met"], lines)


def cost_table(title: str, rows: list[Row]) -> str:
    lines = []
    for row in rows:
        ratio = row["ours"] / row["theirs"]
        costs = [figure(row["ours"]), row["against"], figure(row["theirs"])]
        lines.append([row["job"], *costs, figure(ratio), figure(row["target"]), verdict(ratio <= row["target"])])
    return table(title, ["Job", "Ingot", "Against", "Which takes", "Ratio", "At most", "Met"], lines)


def stream_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        times, fastest = row["times"], fastest_peer(row)
        met = bool(fastest and fastest[1] >= row["target"]) and times["on silence"] <= NOISE * times["Ingot"]
        against = [f"{fastest[1]:.2f}", figure(row["target"]), verdict(met)] if fastest else ["", "", ""]
        lines.append(
            [row["job"], *(figure(times.get(name)) for name in ("Ingot", "on silence", "ONNX Runtime")), *against]
        )
    header = ["Job", "Ingot", "On silence", "ONNX Runtime", "Times as fast", "Target", "Met"]
    return table(f"A call of {STREAM_STEPS} steps of a stream (µs)", header, lines)


def growth_table(rows: list[Row]) -> str:
    """Growth is linear if each further cell costs the same at every size."""
    lines = []
    for before, row in zip([None, *rows], rows, strict=False):
        totals = [row["cells"], row["file"] / 2**20, row["seconds"], row["resident"] / 2**20]
        further = [
            scale * (row[key] - before[key]) / (row["cells"] - before["cells"]) if before else None
            for key, scale in (("seconds", 1e9), ("resident", 1))
        ]
        lines.append([figure(value) for value in [*totals, *further]])
    header = ["Cells", "File (MiB)", "Time (s)", "Peak (MiB)", "ns a further cell", "Bytes a further cell"]
    return table("Reading a CSV", header, lines)


def imported_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        times = row["times"]
        against = "script" if "script" in times else "ONNX Runtime"
        ratio = times["imported"] / times[against]
        goal = [figure(row["target"]), verdict(ratio <= row["target"])] if "target" in row else ["", ""]
        lines.append([row["job"], figure(times["imported"]), against, figure(times[against]), f"{ratio:.2f}", *goal])
    return table("ONNX files (µs)", ["Job", "Imported", "Against", "Which takes", "Ratio", "At most", "Met"], lines)


def published_table(title: str, rows: list[Row], is_speed: bool) -> str:
    lines = []
    for row in rows:
        ratio = row["theirs"] / row["ours"] if is_speed else row["ours"] / row["theirs"]
        met = ratio >= row["target"] if is_speed else ratio <= row["target"]
        scale = 1e-3 if is_speed else 1
        costs = [figure(scale * row["ours"]), row["against"], figure(scale * row["theirs"])]
        lines.append([row["job"], str(row["threads"]), *costs, f"{ratio:.2f}", figure(row["target"]), verdict(met)])
    ratio_header = ["Times as fast", "At least"] if is_speed else ["Ratio", "At most"]
    return table(title, ["Job", "Threads", "Ingot", "Against", "Which takes", *ratio_header, "Met"], lines)


def section(name: str, rows: list[Row], peak: float) -> str:
    match name:
        case "main":
            return race_table("One thread", rows, peak)
        case "threads":
            return race_table("Two threads", rows, peak)
        case "sweep":
            return race_table("Other shapes, one thread", rows, peak, or_peak=True)
        case "tables":
            return growth_table(rows)
        case "stream":
            return stream_table(rows)
        case "imported":
            return imported_table(rows)
        case "jit":
            return engine_table("A train step on the JIT (µs)", rows, "jit", "native", True)
        case "weights":
            return engine_table("Small weights (µs)", rows, "float32", "small", False)
        case "epoch":
            return engine_table("A step of an epoch on Fashion-MNIST (µs)", rows, "ingot train", "bare", True)
        case "published":
            return published_table("Published models (ms)", rows, True)
        case "published_memory":
            return published_table("Published models: peak resident size (MiB)", rows, False)
        case "published_compile":
            return published_table("Published models: from script to first step, uncached (s)", rows, False)
        case "startup":
            return engine_table("A whole one-row run, uncached (ms)", rows, "native", "jit", False, 1e3)
        case "compile":
            return cost_table("From script to first step, uncached (s)", rows)
    return cost_table("Peak resident size of training (MiB)", rows)


def markdown(results: dict[str, Any]) -> str:
    peak = results["peak_gflops"]
    versions = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    parts = [f"`{results['command']}` on {results['processor']}, FMA peak {peak:.1f} GFLOP/s a core; {versions}.\n"]
    parts += [section(name, rows, peak) for name, rows in results["sections"].items() if rows]
    if "onnx_overhead_us" in results:
        parts.append(f"Each ONNX Runtime time includes about {results['onnx_overhead_us']:.1f} µs of call overhead.\n")
    return "\n".join(parts)


def chart(results: dict[str, Any]) -> str:
    """One bar for each job of the main table: how many times faster Ingot is than that job's fastest peer."""
    bars = [(row["job"], *fastest) for row in results["sections"]["main"] if (fastest := fastest_peer(row))]
    left, top, pitch, width = 180, 60, 26, 760
    unit = 400 / max([1.0, *(ratio for _, _, ratio in bars)])
    bottom = top + pitch * len(bars)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 32}" width="{width}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(16, 24, "Ingot's speed, as a multiple of the fastest peer's", 'font-size="16" font-weight="bold"'),
        text(16, 44, f"One thread on {results['processor']}", 'fill="#666"'),
    ]
    for index, (job, peer, ratio) in enumerate(bars):
        y = top + pitch * index
        parts += [
            text(left - 8, y + 15, job, 'text-anchor="end"'),
            f'<rect x="{left}" y="{y + 2}" width="{unit * ratio:.1f}" height="18" fill="#c98a1b"/>',
            text(left + unit * max(ratio, 1) + 6, y + 15, f"{ratio:.2f}\N{MULTIPLICATION SIGN} {peer}"),
        ]
    parts += [
        f'<path d="M{left + unit:.1f} {top - 2}V{bottom + 4}" stroke="#222" stroke-dasharray="3"/>',
        text(left + unit, bottom + 20, "as fast", 'text-anchor="middle" fill="#666"'),
        "</svg>\n",
    ]
    return "\n".join(parts)
