"""Draws docs/link-times.svg from the table of links in docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

_DOCS = Path(__file__).resolve().parent.parent / "docs"
_ROW = re.compile(r"^\| ([^|]+) \| ([\d.]+) s \| ([\d.]+) s \| ([\d.]+) s \|", re.M)
_COLOURS = {"graphpm": "#1f62c4", "full LTO": "#8c939d", "ThinLTO": "#e0a040"}


def main() -> None:
    section = (_DOCS / "performance.md").read_text().partition("## Links\n")[2].partition("\n#")[0]
    rows = [(name, list(map(float, times))) for name, *times in _ROW.findall(section)]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "graphpm", "font.size": 9})
    plt.rcParams["font.family"] = "sans-serif"
    figure, axes = plt.subplots(figsize=(7.5, 0.9 + 0.62 * len(rows)), layout="constrained")
    for column, (linker, colour) in enumerate(_COLOURS.items()):
        places = [row + 0.27 * (column - 1) for row in range(len(rows))]
        seconds = [times[column] for _, times in rows]
        shares = [100 * times[column] / times[1] for _, times in rows]
        bars = axes.barh(places, shares, 0.25, color=colour, label=linker)
        axes.bar_label(bars, [f"{one} s" for one in seconds], padding=3)
    axes.set_yticks(range(len(rows)), [name.replace("`", "") for name, _ in rows])
    axes.set_xlabel("time to link on two cores, in percent of full LTO's (shorter is better)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=len(_COLOURS))
    figure.savefig(_DOCS / "link-times.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
