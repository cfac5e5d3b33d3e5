import os
import subprocess
import sys
from pathlib import Path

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
