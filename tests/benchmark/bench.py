"""Times Ingot beside its peers. Run it through scripts/bench."""

import argparse
import json
import platform
import shlex
import sys
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import contenders
import report
from chart import chart
from contenders import BUILD, PEERS, PREDICTORS, BenchmarkError
from jobs import WORKLOADS
from sections import SECTIONS
from session import Session


def processor() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return names[0].partition(":")[2].strip() if names else platform.machine()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=f"Times Ingot beside {', '.join(PEERS)}.",
        epilog="sections:\n" + "\n".join(f"  {name:19}{section.summary}" for name, section in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    usual = [name for name, section in SECTIONS.items() if not section.on_request]
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=usual, metavar="SECTION")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, metavar="PEER", help=", ".join(PEERS))
    parser.add_argument("--engine", default="native", choices=["native", "jit", "reference"], help="to race the peers")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender (default 5)")
    parser.add_argument("--seconds", type=float, default=0.15, help="the length of a turn (default 0.15)")
    parser.add_argument("--onnx-folder", type=Path, metavar="FOLDER", help="for the section onnx_files")
    parser.add_argument("--tflite-folder", type=Path, metavar="FOLDER", help="for the sections tiny, firmware and head")
    parser.add_argument("--output", type=Path, default=BUILD / "benchmark", help="for results.json, .md and .svg")
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    return options


def markdown(results: dict[str, Any]) -> str:
    peak = results["peak_gflops"]
    versions = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    machine = f"{results['processor']}, whose FMA peak with {results['architecture']} is {peak:.1f} GFLOP/s a core"
    parts = [f"`{results['command']}` on {machine}; {versions}.\n"]
    for name, rows in results["sections"].items():
        if rows:
            parts.append(report.markdown(SECTIONS[name].title, SECTIONS[name].table(rows, peak)))
    if overheads := ", ".join(f"{time:.1f} µs for {name}" for name, time in results.get("overhead_us", {}).items()):
        parts.append(f"A peer's time includes its call from Python: about {overheads}.\n")
    return "\n".join(parts)


def main() -> None:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    results: dict[str, Any] = {
        "command": shlex.join(["scripts/bench", *sys.argv[1:]]),
        "processor": processor(),
        "architecture": contenders.architecture(),
        "versions": {name: version(name) for name in ("torch", "jax", "onnxruntime", "ncnn", "openvino")},
        "sections": {},
    }
    with ExitStack() as stack:
        session = Session(options, stack)
        for name in options.sections:
            print(f"{name}: {SECTIONS[name].summary}", file=sys.stderr)
            results["sections"][name] = SECTIONS[name].measure(session)
            if name == "main":
                predictors = [peer for peer in PREDICTORS if peer in options.peers]
                results["overhead_us"] = {peer: session.peer(peer).ask("overhead") for peer in predictors}
            results["peak_gflops"] = median(session.peaks or [contenders.fma_peak()])
            # Written after every section, so that a failure loses little.
            (options.output / "results.json").write_text(json.dumps(results, indent=1) + "\n")
            (options.output / "results.md").write_text(markdown(results))
            if name == "main":
                (options.output / "results.svg").write_text(chart(results))
    print(markdown(results), end="")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"scripts/bench: {error}")
