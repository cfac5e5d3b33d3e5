"""Paired differences between systems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from speech_cases import as_lines

from secli.metrics.summary import Mean, mean_difference
from secli.report.overview import overview


def system(values, name=None, **fields):
    label = {"file": name} if name else {}
    return [label | {"id": f"u{n}", "pesq": x} | fields for n, x in enumerate(values)]


@pytest.fixture
def report(secli, tmp_path):
    def run(first, second, *options):
        for name, records in (("a", first), ("b", second)):
            (tmp_path / f"{name}.jsonl").write_text(as_lines(records))
        result = secli("report", tmp_path / "a.jsonl", tmp_path / "b.jsonl", *options)
        head, _, *rows = ([c.strip() for c in x.split("|")] for x in result.stdout.splitlines())
        return [dict(zip(head, row)) for row in rows], result.stderr

    return run


def test_a_small_difference_shows_between_wide_means_whatever_the_order(report):
    rng = np.random.default_rng(0)
    first = rng.uniform(1, 4, 40)
    second = first - 0.07 + rng.normal(0, 0.01, 40)
    low, high = stats.ttest_rel(second, first).confidence_interval()
    rows, said = report(system(first), system(second)[::-1])
    expected = f"−{-(low + high) / 2:.3f} ± {(high - low) / 2:.3f}"
    assert ([row["Δ pesq"] for row in rows], said) == (["", expected], "")


def test_only_shared_ids_count(report):
    rows, said = report(system([1, 2, 3, 9]), system([9, 3, 4])[1:])
    assert [row["pesq"][:5] for row in rows] == ["2.500", "3.500"]
    assert (rows[1]["count"], rows[1]["Δ pesq"]) == ("2 shared ids", "+1.000 ± 0.000")
    assert said == "compared on 2 shared ids; left out: 2 of a\n"


def test_a_difference_says_when_scores_are_missing(report):
    rows, _ = report(system([1, None, 3]), system([2, 2, 4]))
    assert rows[1]["Δ pesq"] == "+1.000 ± 0.000 (of 2)"


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (system([1, 2], id="u0"), "2 records of b have the id 'u0'"),
        (system([1], id="other"), "0 shared ids"),
        (system([1], id=None), "has no id"),
    ],
)
def test_files_that_cannot_be_paired_say_so(report, second, cause):
    rows, said = report(system([1, 2]), second)
    assert cause in said and "Δ pesq" not in rows[1]


def test_any_field_is_compared_within_the_others_from_a_named_baseline():
    records = [{"name": "ours", "snr": 0, "published_pesq": 3}]
    for snr, gain in ((0, 1), (5, 2)):
        records += system([1 + gain, 2 + gain], snr=snr) + system([1, 2], snr=snr)
    for number, record in enumerate(records[1:]):
        record["name"] = ("ours", "base")[number // 2 % 2]
    rows = overview(records, by=["snr"], compare="name=base").rows
    assert [row["Δ pesq"] and row["Δ pesq"].value for row in rows] == [1, None, 2, None]


def test_speakers_widen_the_interval_unless_another_unit_is_named(report):
    first = [x | {"speaker": n // 10} for n, x in enumerate(system([2] * 40))]
    second = [x | {"pesq": 2 + x["speaker"] / 10} for x in first]
    rows, said = report(first, second)
    assert (
        rows[1]["Δ pesq"] == f"+{Mean.of([0, 0.1, 0.2, 0.3])}" and "4 values of 'speaker'" in said
    )
    rows, said = report(first, second, "--unit", "id")
    assert (rows[1]["Δ pesq"], said) == ("+0.150 ± 0.036", "")


@pytest.mark.parametrize(
    ("sizes", "spread"),
    [([1] * 30, 0), ([10] * 8, 0.1), ([40, 40], 0.1), (range(2, 42, 2), 0.1), (range(2, 42, 2), 0)],
)
def test_the_interval_covers_the_true_difference_19_times_in_20(sizes, spread):
    rng, covered = np.random.default_rng(1), 0
    speakers = np.repeat(range(len(sizes)), sizes)
    for _ in range(1000):
        first = rng.uniform(1, 4, len(speakers))
        own = rng.normal(0, spread, len(sizes))[speakers]
        second = first + own + rng.normal(-0.07, 0.1, len(speakers))
        records = [{"speaker": s, "pesq": x} for s, x in zip(speakers.tolist(), second.tolist())]
        found = mean_difference(records, "pesq", first.tolist())
        covered += abs(found.value + 0.07) <= found.margin
    assert 930 <= covered <= 970


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 60), st.integers(0, 60)), min_size=2))
def test_error_rates_are_summed_over_the_set(counts):
    records = [
        {"file": side, "id": n, "wer": row[side] / row[0], "reference_words": row[0]}
        for side in (1, 2)
        for n, row in enumerate(counts)
    ]
    words, first, second = np.sum(counts, axis=0)
    row = overview(records).rows[1]
    assert getattr(row["wer"], "value", row["wer"]) == pytest.approx(second / words)
    assert row["Δ wer"].value == pytest.approx((second - first) / words, abs=1e-9)
