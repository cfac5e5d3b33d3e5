import io
import re
from base64 import b64decode
from html.parser import HTMLParser

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from speech_cases import as_lines, noise, save, save_pair

from secli.report.overview import overview
from secli.report.plots import draw
from secli.report.tables import markdown_table

SCORES = [
    {"id": name, "noisy": name, "pesq": pesq, "noisy_pesq": 1.0, "kind": kind}
    for name, pesq, kind in [("a", 3.0, "x"), ("b", 1.0, "x"), ("c", 2.0, "y"), ("d", None, "y")]
]
LATENCY = [
    {"model": model, "chunk_frames": frames, "rtf": cost / frames}
    for model, cost in [("small", 1), ("$\\large$", 9)]
    for frames in (64, 1, 8)
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    st.lists,
    max_leaves=3,
)


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def cells(result):
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in result.stdout.splitlines()]


def test_scores_give_means_groups_or_rows(secli):
    def report(*options):
        return cells(secli("report", "-", *options, stdin=as_lines(SCORES)))[2:]

    assert report() == [["pesq", "2.000 ± 2.484", "1.000 ± 0.000", "1.000 ± 2.484", "3", "1"]]
    assert report("--by", "kind") == [["x", "2", "2.000 ± 12.706"], ["y", "2", "2.000 (of 1)"]]
    assert report("--sort", "-pesq") == [["a", "3"], ["c", "2"], ["b", "1"], ["d", ""]]


def test_files_of_scores_give_a_row_each_below_their_input(secli, tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / f"{name}.jsonl").write_text(as_lines(SCORES))
    rows = cells(secli("report", *sorted(tmp_path.iterdir())))[2:]
    assert [row[0] for row in rows] == ["noisy input", "ours", "theirs"]


@given(st.text("a _*|\\`<>[]()&;~!#", min_size=1).map(str.strip).filter(bool))
def test_names_stay_text_in_markdown(name):
    table = "\n".join(markdown_table([{"id": name}]))
    rendered = Elements(MarkdownIt().enable(["table", "strikethrough"]).render(table))
    assert rendered.tags == ["table", "thead", "tr", "th", "tbody", "tr", "td"]
    assert name in rendered.texts


@given(
    st.lists(st.dictionaries(st.sampled_from(["id", "pesq", "n"]), VALUES, min_size=1), min_size=1)
)
def test_any_records_make_a_table(records):
    field = next(iter(records[0]))
    for options in ({}, {"by": [field]}, {"sort": field}):
        rows = overview(records, **options).rows
        assert len(markdown_table(rows)) == len(rows) + 2


def test_plots_suit_their_records():
    (axes,) = draw(LATENCY).axes
    assert (axes.get_xscale(), axes.get_ylabel(), len(axes.lines)) == ("log", "rtf", 2)
    assert axes.lines[0].get_xydata().tolist() == [[1, 1], [8, 1 / 8], [64, 1 / 64]]
    twice_named = [record | {"file": record["model"]} for record in LATENCY]
    assert [line.get_label() for line in draw(twice_named).axes[0].lines] == [
        line.get_label() for line in axes.lines
    ]
    (axes,) = draw([{"name": "a", "parameters": 5}, {"name": "b", "parameters": 7}]).axes
    assert [bar.get_width() for bar in axes.patches] == [5, 7]
    scores = [{"name": name, "pesq": pesq} for name, pesq in (("a", 2), ("a", 3), ("b", 4))]
    (axes,) = draw(scores, "name").axes
    assert axes.lines[0].get_xdata().tolist() == [2.5, 4] and axes.get_xlim()[0] > 2


def test_a_plot_is_written_and_not_overwritten(secli, tmp_path):
    arguments = ("report", "-", "--plot", tmp_path / "rtf.svg")
    assert len(cells(secli(*arguments, stdin=as_lines(LATENCY)))) == 8
    assert "<svg" in (tmp_path / "rtf.svg").read_text()
    assert "--overwrite" in secli(*arguments, stdin=as_lines(LATENCY)).stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--columns", "rft"], 1, "did you mean 'rtf'"),
        (["--plot", "a.doc"], 2, "must end in"),
        (["--plot", "a.png", "--y", "model"], 1, "cannot be plotted"),
    ],
)
def test_mistakes_are_named(secli, options, status, message):
    result = secli("report", "-", *options, stdin=as_lines(LATENCY))
    assert result.exit_code == status and message in result.stderr


def test_the_page_has_the_worst_first_and_names_stay_text(secli, tmp_path):
    markup = "<b>{{ 7 * 7 }}</b></script>"
    records = [
        save_pair(tmp_path, "fine") | {"pesq": 4},
        save_pair(tmp_path, "middling") | {"pesq": 3, "enhanced": str(tmp_path / "gone.wav")},
        save_pair(tmp_path, "poor", 2) | {"id": markup, "pesq": 1},
    ]
    options = ["--html", tmp_path / "page.html", "--worst", 2, "--seconds", 1]
    result = secli("report", "-", *options, stdin=as_lines(records))
    assert result.exit_code == 1 and "gone.wav" in result.stderr
    page = (tmp_path / "page.html").read_text()
    parsed = Elements(page)
    assert (parsed.tags.count("section"), parsed.tags.count("script"), "b" in parsed.tags) == (
        2,
        1,
        False,
    )
    assert parsed.texts.index(markup) < parsed.texts.index("middling")
    heard = soundfile.read(io.BytesIO(b64decode(re.search('data-sound="(.*?)"', page)[1])))[0]
    assert (heard == soundfile.read(records[2]["noisy"])[0][:16_000]).all()


def test_without_scores_the_most_changed_come_first_with_what_was_removed(secli, tmp_path):
    records = []
    for name, fall in (("slight", 1), ("heavy", 9)):
        pair = save_pair(tmp_path, name)
        records.append({"id": name, "noisy": pair["noisy"], "removed_db": fall})
        records[-1]["enhanced"] = pair["clean"]
    records[0]["removed"] = save(tmp_path / "removed.wav", noise(1, 5))
    half = soundfile.read(records[1]["enhanced"])[0][8000:]
    records[1] |= {"start": 0.5, "enhanced": save(tmp_path / "half.wav", half)}
    result = secli("report", "-", "--html", tmp_path / "page.html", stdin=as_lines(records))
    page = (tmp_path / "page.html").read_text()
    assert result.exit_code == 0 and re.findall("<h3>(.*?)<", page) == ["heavy", "slight"]
    assert re.findall(r"> (\w+)</label>", page) == ["noisy", "enhanced", "removed"] * 2
    sounds = re.findall('data-sound="(.*?)"', page)
    for sound, expected in zip(sounds[2::3], (noise(1)[8000:], noise(1, 5))):
        assert soundfile.read(io.BytesIO(b64decode(sound)))[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("own", [True, 3, "", "by a moderator", ["a"]])
def test_a_field_of_the_users_own_named_removed_passes_through(secli, tmp_path, own):
    record = {"id": "a", "noisy": save_pair(tmp_path, "a")["noisy"], "removed": own}
    records = secli("enhance", "-", "-o", tmp_path / "out", stdin=as_lines([record])).records
    assert records[0]["removed"] == own
    result = secli("report", "-", "--html", tmp_path / "page.html", stdin=as_lines(records))
    assert result.exit_code == 0 and "> removed</label>" in (tmp_path / "page.html").read_text()
