"""The benchmark's results as Markdown tables."""

from collections.abc import Callable
from typing import Any

from contenders import PEERS

type Row = dict[str, Any]

# One line of a table, by column. A line may leave columns out.
type Line = dict[str, str]

# The lines for a section's rows, given one core's FMA peak in GFLOP/s.
type Table = Callable[[list[Row], float], list[Line]]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def markdown(title: str, lines: list[Line]) -> str:
    header = list(dict.fromkeys(column for line in lines for column in line))
    cells = [header, ["---"] + ["---:"] * (len(header) - 1), *([line.get(key, "") for key in header] for line in lines)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


def fastest_peer(row: Row) -> tuple[str, float] | None:
    """Its name, and how many times faster the row's first contender is."""
    times = row["times"]
    name = min((name for name in PEERS if name in times), key=times.get, default=None)
    return (name, times[name] / next(iter(times.values()))) if name else None


def race_table(rows: list[Row], peak: float) -> list[Line]:
    names = dict.fromkeys(name for row in rows for name in row["times"])
    lines = []
    for row in rows:
        times = row["times"]
        line = {"Job": row["job"]} | {name: figure(times[name]) if name in times else "" for name in names}
        if "flops" in row:
            line["Of peak"] = f"{row['flops'] / times['Ingot'] / 1e3 / (peak * row['threads']):.0%}"
        if "Ingot, 1 thread" in times:
            line["Times one thread"] = f"{times['Ingot, 1 thread'] / times['Ingot']:.2f}"
        if fastest := fastest_peer(row):
            line["Times the fastest peer"] = f"{fastest[1]:.2f}"
        lines.append(line)
    return lines


def ratio_table(first: str, second: str, scale: float = 1) -> Table:
    def line(job: str, times: dict[str, float]) -> Line:
        both = {name: figure(scale * times[name]) for name in (first, second)}
        return {"Job": job, **both, "Ratio": f"{times[first] / times[second]:.2f}"}

    return lambda rows, _peak: [line(row["job"], row["times"]) for row in rows]


def pair(row: Row, scale: float) -> Line:
    threads = {"Threads": str(row["threads"])} if "threads" in row else {}
    ours, theirs = figure(scale * row["ours"]), figure(scale * row["theirs"])
    return {"Job": row["job"], **threads, "Ingot": ours, "Against": row["against"], "Which takes": theirs}


def cost_table(rows: list[Row], _peak: float) -> list[Line]:
    return [pair(row, 1) | {"Ratio": figure(row["ours"] / row["theirs"])} for row in rows]


def speed_table(rows: list[Row], _peak: float) -> list[Line]:
    """Shows µs as ms."""
    return [pair(row, 1e-3) | {"Times as fast": f"{row['theirs'] / row['ours']:.2f}"} for row in rows]


def growth_table(rows: list[Row], _peak: float) -> list[Line]:
    lines = []
    for row in rows:
        size, tenfold = row["times"]["size"], row["times"].get("tenfold")
        larger = {"Ten times": figure(tenfold), "Ratio": figure(tenfold / size)} if tenfold else {"Ten times": "fails"}
        lines.append({"Job": row["job"], "Cost": row["cost"], "At this size": figure(size)} | larger)
    return lines


def csv_table(rows: list[Row], _peak: float) -> list[Line]:
    """Growth is linear if each further cell costs the same at every size."""
    lines = []
    for before, row in zip([None, *rows], rows, strict=False):
        values = {"Cells": row["cells"], "File (MiB)": row["file"] / 2**20}
        values |= {"Time (s)": row["seconds"], "Peak (MiB)": row["resident"] / 2**20}
        if before:
            further = row["cells"] - before["cells"]
            values["ns a further cell"] = 1e9 * (row["seconds"] - before["seconds"]) / further
            values["Bytes a further cell"] = (row["resident"] - before["resident"]) / further
        lines.append({column: figure(value) for column, value in values.items()})
    return lines
