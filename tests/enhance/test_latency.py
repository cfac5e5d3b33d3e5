import pytest
from model_cases import random_pair

from secli.graph.model_file import write_model


@pytest.fixture
def laco_50ms(tmp_path):
    write_model(tmp_path / "laco.secli", random_pair("laco-50ms")[1])
    return tmp_path / "laco.secli"


def test_each_back_end_and_chunk_size_gets_a_record(secli, laco_50ms):
    options = ("--chunk-frames", "1, 4", "--backend", "engine,onnx,pytorch", "--seconds", 0.01)
    records = secli("measure-latency", "-m", laco_50ms, *options).records
    # The paper's decoders wait for whole chunks from its encoder, which adds a frame at C = 4.
    assert [(r["backend"], r["scheme"], r["chunk_frames"], r["buffering_ms"]) for r in records] == [
        ("engine", "delayed", 1, 0),
        ("engine", "delayed", 4, 18.75),
        ("onnx", "delayed", 1, 0),
        ("onnx", "delayed", 4, 18.75),
        ("pytorch", "paper", 1, 0),
        ("pytorch", "paper", 4, 31.25),
    ]
    for record in records:
        assert record["algorithmic_ms"] == 50
        # Rounding hides the faint edge of the window, by less than half a hop.
        assert 62.5 - 3 < record["measured_delay_ms"] <= 62.5
        assert 0 < record["median_ms"] <= record["p99_ms"] <= record["worst_ms"]
        assert record["median_ms"] / 2 <= record["rtf"] * record["chunk_ms"] <= record["worst_ms"]
        assert 0 <= record["missed_deadlines"] <= record["chunks"]


def test_a_preset_gets_random_weights_and_halo_adds_delay_only_with_the_next_frame(secli):
    models = ("-m", "dpcrn-ultralight", "-m", "dpcrn-ultralight-halo", "-m", "gtcrn-halo-next")
    records = secli("measure-latency", *models, "--seconds", 0.01).records
    assert [record["model"] for record in records] == list(models[1::2])
    assert [record["algorithmic_ms"] for record in records] == [16, 16, 32]
    assert [record["measured_delay_ms"] for record in records] == pytest.approx(
        [32, 32, 48], abs=0.2
    )


def test_the_papers_scheme_runs_in_pytorch(secli, laco_50ms):
    options = ("--scheme", "paper-no-ssu", "--seconds", 0.01)
    (record,) = secli("measure-latency", "-m", laco_50ms, *options).records
    assert (record["backend"], record["scheme"]) == ("pytorch", "paper-no-ssu")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("--chunk-frames", "1,0"), 2, "not in the range"),
        (("--chunk-frames", "1,,2"), 2, "not a valid integer"),
        (("--backend", "tpu"), 2, "not one of"),
        (("--seconds", "nan"), 2, "not a duration"),
        (("--scheme", "paper", "--backend", "engine"), 2, "only with --backend pytorch"),
        (("-m", "x.onnx", "--backend", "engine"), 2, "only with --backend onnx"),
        (("-m", "primek-net"), 1, "needs the whole recording"),
        (("-m", "gtcnr"), 1, "did you mean 'gtcrn'"),
    ],
)
def test_wrong_requests_are_explained(secli, arguments, status, cause):
    result = secli("measure-latency", *arguments)
    assert (result.exit_code, result.records) == (status, [])
    assert cause in result.stderr
