import json
import math
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from search_cases import write_space

from secli.search.run import resolve_search
from secli.search.space import Space, name_of

RECIPES = Path(__file__).parents[2] / "recipes"


def test_a_failed_stage_ends_the_recipe_and_is_not_kept(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    options = ["--scale", "local", "--work", tmp_path, "--speech", empty, "--noise", empty]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run = subprocess.run(
        [RECIPES / "tables/halo-ablations.sh", *options],
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path},
    )
    assert run.returncode == 1 and run.stderr.count("==") == 1
    assert "no recordings" in run.stderr and not list(tmp_path.rglob("*.jsonl"))


def test_the_table_of_a_space_holds_the_scores_that_a_search_gives(secli, tmp_path):
    space, sets = write_space(secli, tmp_path), ["steps=3", "search.proxy_steps=3", "seed=1"]
    options = [x for each in sets for x in ("--set", each)]
    (record,) = secli("search", space, "-o", tmp_path / "out", "--candidates", 1, *options).records
    config, settings = resolve_search(str(space), {}, sets[:2])
    model = config.model | {name: record[name] for name in settings.dimensions}
    score = runpy.run_path(str(RECIPES / "search/score_space.py"))["scorer"](config)
    assert score(model, 1) == pytest.approx(record["proxy_si_snri"], abs=1e-3)


def test_every_strategy_replays_on_a_table(tmp_path, monkeypatch, capsys):
    points = list(Space(resolve_search("av-small", {}, [])[1]).points())
    rows = [
        {"name": name_of(p), "seed": seed, "parameters": math.prod(p) // 1000, "si_snri": sum(p)}
        for seed, scored in enumerate((points, points[:3]))
        for p in scored
    ]
    table, plot = tmp_path / "table.jsonl", tmp_path / "plot.png"
    table.write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setattr("sys.argv", ["replay.py", str(table), "--seeds=2", f"--plot={plot}"])
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    replay = runpy.run_path(str(RECIPES / "search/replay.py"))
    replay["main"]()
    printed = capsys.readouterr().out
    assert all(f"| {label}" in printed for label in replay["STRATEGIES"]) and plot.exists()


def test_the_check_of_a_proxy_tells_candidates_from_luck():
    reliability = runpy.run_path(str(RECIPES / "search/replay.py"))["reliability"]
    steady = reliability({name: {0: name, 1: name + 5} for name in (1, 2, 3)})
    lucky = reliability({name: {0: name, 1: -name} for name in (1, 2, 3)})
    assert list(steady.values()) == [3, 2, 4.5, 1, 0, 1]
    assert list(lucky.values()) == [3, 2, 0, 0, 1.41, -1]
