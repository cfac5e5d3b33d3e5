"""Quality against size, for every candidate of a search."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FormatStrFormatter

from secli.search.space import Point
from secli.search.strategies import Search


def draw_search(search: Search, path: Sequence[Point], calibrated: bool) -> Figure:
    """`path` is the best candidate so far, each time that it changed."""

    def places(points: Sequence[Point]) -> tuple[list[float], list[float]]:
        found = [search.found[point] for point in points]
        return [each.cost for each in found], [each.score for each in found]

    figure = Figure((7, 4.4), layout="constrained")
    axes = figure.add_subplot()
    axes.plot(*places(list(search.found)), "o", color="0.65", markersize=5, label="candidates")
    axes.plot(*places(path), "-o", markersize=5, label="highest reward so far")
    first = "largest within the budget" if search.keeps_to_budget else "baseline"
    axes.plot(*places([search.reference]), "s", markersize=8, label=first)
    axes.plot(*places([search.winner()]), "*", markersize=15, label="winner")
    axes.axvline(search.settings.budget, color="0.3", linestyle="--", label="budget")
    timed = search.settings.measure == "rtf"
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g") if timed else EngFormatter())
    axes.set_xlabel("real-time factor" if timed else "parameters")
    axes.set_ylabel(f"{'predicted' if calibrated else 'proxy'} SI-SNR gain (dB)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5, frameon=False, fontsize="small")
    return figure
