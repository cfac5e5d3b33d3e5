import subprocess
import sys

import pytest
import torch

from secli import SecliError
from secli.export.catalogue import table_text
from secli.graph.locate import CATALOGUE, list_models, shipped_models
from secli.layers.spectra import angle
from secli.models.cost import macs_per_second
from secli.models.loading import random_model
from secli.models.registry import PRESETS, build_model

# Those of the authors' code where it exists.
PARAMETERS = {
    **{f"laco-{ms}ms": 1_370_193 for ms in (12.5, 25, 50, 75, 200)},
    "gtcrn": 23_669,
    "gtcrn-halo": 46_872,
    "gtcrn-overlap75": 23_669,
    "gtcrn-overlap75-halo": 46_872,
    "gtcrn-halo-unwidened": 23_964,
    "gtcrn-no-overlap": 47_301,
    "gtcrn-fixed-fixed": 47_323,
    "gtcrn-decimate-fixed": 47_313,
    "gtcrn-decimate-duplicate": 47_301,
    "dpcrn-ultralight": 27_923,
    "dpcrn-ultralight-halo": 54_928,
    "dpcrn-light": 57_023,
    "dpcrn-light-halo": 115_846,
    "dpcrn-middle": 207_215,
    "dpcrn-middle-halo": 419_698,
    "dpcrn-large": 787_151,
    "dpcrn-large-halo": 1_436_770,
    "lisennet": 36_783,
    "lisennet-halo": 61_641,
    "ul-unas": 146_752,
    "ul-unas-halo": 181_255,
}
LISTED = {row["name"]: row for row in list_models()}


def test_the_table_is_current():
    assert CATALOGUE.read_text() == table_text(), "run: python -m secli.export.catalogue"


def test_parameter_counts_are_the_papers():
    assert {name: LISTED[name]["parameters"] for name in PARAMETERS} == PARAMETERS


def test_laco_has_the_papers_latencies_and_cost():
    for milliseconds in (12.5, 25, 50, 75, 200):
        row = LISTED[f"laco-{milliseconds}ms"]
        assert row["algorithmic_ms"] == milliseconds
        assert round(row["macs_per_second"] / 1e9, 1) == 21.6
    assert LISTED["primek-net"]["algorithmic_ms"] is None


def test_each_form_of_default_has_its_own_cost():
    row, live_only = LISTED["default"], PRESETS["default"] | {"backward_blocks": 0}
    assert macs_per_second(build_model(live_only)) == row["macs_per_second"]
    assert 1.5 < row["file_macs_per_second"] / row["macs_per_second"] < 2


def test_models_lists_presets_and_shipped_weights(secli):
    records = secli("models").records
    assert {record["name"] for record in records} == {*PRESETS, *shipped_models()}
    assert {record["name"] for record in records if record["trained"]} == set(shipped_models())


def test_models_does_not_import_pytorch():
    command = [sys.executable, "-X", "importtime", "-m", "secli", "models"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "locate" in imports and "torch" not in imports


@pytest.mark.parametrize("name", [name for name in PRESETS if not name.startswith("av-")])
def test_random_weights_give_finite_audible_output(name):
    noisy = 0.05 * torch.randn(2, 400, generator=torch.Generator().manual_seed(0))
    noisy[1] = 0
    with torch.no_grad():
        from_noise, from_silence = random_model(name, seed=0)(noisy).samples
    assert 0.02 < from_noise.std() / 0.05 < 20
    assert not from_silence.any()


@pytest.mark.parametrize(
    "name",
    [
        "laco-25ms",
        "primek-net",
        "gtcrn-halo",
        "gtcrn-halo-next",
        "dpcrn-ultralight-halo",
        "lisennet-halo",
        "ul-unas-halo",
    ],
)
def test_every_weight_gets_a_finite_gradient_from_audio_with_silence(name):
    narrow = {"widths": [4]} if len(PRESETS[name]["widths"]) == 1 else {}
    model = random_model(PRESETS[name] | narrow | {"blocks": 1}, seed=0).train()
    noisy = 0.05 * torch.randn(2, 1600, generator=torch.Generator().manual_seed(0))
    noisy[:, :800] = 0
    model(noisy).samples.square().mean().backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("name", ["gtcrn-halo", "gtcrn-halo-next", "gtcrn-fixed-fixed"])
def test_halo_starts_as_its_backbone_on_the_even_frames_with_each_mask_used_twice(name):
    halo = build_model(PRESETS[name] | {"blocks": 1}).eval().network
    quiet = 1e-3 * torch.randn(1, 6, 257, 2, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = halo.backbone(quiet[:, ::2]).repeat_interleave(2, dim=1)
        torch.testing.assert_close(halo(quiet), expected)


def test_the_gradient_of_a_phase_is_bounded_near_zero():
    values = torch.tensor([[0, 0], [1e-9, -1e-9], [1e-3, 0], [0, 1]], requires_grad=True)
    angle(values).sum().backward()
    assert values.grad.abs().max() < 1e3
    assert values.grad[-1].tolist() == pytest.approx([-1, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("dpcrn-light", {"widths": [8, 8]}, "takes 5 widths, not 2"),
        ("dpcrn-light", {"window": 100, "hop": 50}, "multiple of 16"),
        ("lisennet", {"window": 256, "hop": 128}, "window must be 512"),
        ("ul-unas", {"widths": [12, 24, 24, 32, 15]}, "do not split"),
        ("laco-25ms", {"halo": {}}, "makes a mask"),
        ("gtcrn", {"halo": {"reduction": "decimate", "pairing": "next"}}, "pairs no frames"),
        ("gtcrn-halo-next", {"skips_silence": True}, "looks ahead"),
        ("default", {"future_share": 0.5}, "no time convolution"),
    ],
)
def test_settings_that_do_not_fit_are_explained(name, change, cause):
    with pytest.raises(SecliError, match=cause):
        build_model(PRESETS[name] | change)
