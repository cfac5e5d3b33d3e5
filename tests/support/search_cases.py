"""A search space of six tiny networks, with its videos; and the paper's, with made-up scores."""

import math

from video_cases import write_talk

from secli.search.run import resolve_search
from secli.search.settings import SearchSettings
from secli.search.space import Space
from secli.search.strategies import Evaluation, Search
from secli.settings import merged

_PAPER = resolve_search("av", {}, [])[1].model_dump(exclude_unset=True)
SPACE = """
preset = "av-grid"
steps = 3
model = { encoder = 8, bottleneck = 8, repeats = 1, visual_width = 0.03, mouth_pooling = 4 }
data = { speech = "talks.jsonl", valid = "valid.jsonl", seconds = 0.2, batch = 2 }

[search]
budget = 12_000
proxy_steps = 1
controller = { units = 4 }
dimensions = { blocks = [1, 2, 3], visual = [128, 256] }
"""


def write_space(secli, root):
    for number in range(2):
        write_talk(root / f"{number}.mkv", number, pictures=8)
    (root / "talks.jsonl").write_text(secli("prepare-data", "videos", root).stdout)
    (root / "held-out").mkdir()
    for number in (2, 3):
        write_talk(root / "held-out" / f"{number}.mkv", number, pictures=8)
    held_out = secli("prepare-data", "videos", root / "held-out").stdout
    mixed = secli("prepare-data", "mix-videos", "-", "--count", 1, "-o", root, stdin=held_out)
    (root / "valid.jsonl").write_text(mixed.stdout)
    (root / "space.toml").write_text(SPACE)
    return root / "space.toml"


def configured(**changes):
    small_ppo = {"strategy": "ppo", "controller": {"units": 8}}
    return SearchSettings.parse(merged(_PAPER, small_ppo | changes))


def made_up_cost(point):
    return math.prod(point) / 60


def searched(score=lambda point: math.log(math.prod(point)), **changes):
    """The search, its steps, and the points that it trained."""
    asked = []

    def evaluate(points):
        asked.extend(points)
        return [Evaluation(score(point), made_up_cost(point)) for point in points]

    chosen = configured(**changes)
    search = Search(Space(chosen), chosen, evaluate, lambda points: map(made_up_cost, points))
    return search, list(search.run()), asked
