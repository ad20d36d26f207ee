"""The main section as an SVG chart."""

from html import escape
from typing import Any

from report import fastest_peer


def chart(results: dict[str, Any]) -> str:
    """One bar for each job of the main table: how many times faster Ingot is than that job's fastest peer."""
    bars = [(row["job"], *fastest) for row in results["sections"]["main"] if (fastest := fastest_peer(row))]
    left, top, pitch, width = 200, 60, 26, 780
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
