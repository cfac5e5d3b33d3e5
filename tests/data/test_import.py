"""Other tools' lists, in the spellings that people save."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from speech_cases import as_lines, save

from secli.data.lists import import_list


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    for name in ("a", "b é"):
        save(root / "clips" / f"{name}.wav", np.zeros(8000 * 70), 8000)
    return root


@pytest.fixture
def imported(secli, corpus):
    def run(text, *options, name="list.csv"):
        (corpus / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return secli("prepare-data", "import", corpus / name, *options)

    return run


def parts(result, *fields):
    return [tuple(map(x.get, fields or ("id", "start", "duration"))) for x in result.records]


@given(
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from(["", "\ufeff", "Audio\n\n", "sep=;\n"]),
    times=st.sampled_from([("61.5", "63"), ("61,50", "63,00"), ("1:01.5", "0:01:03")]),
    path=st.sampled_from(["b é.wav", "clips/b e\u0301.wav", "clips\\b é.wav"]),
    text=st.text('aé ,;"\n', min_size=1).map(str.strip).filter(bool),
)
def test_a_sheet_in_any_spelling(corpus, delimiter, quoting, ending, above, times, path, text):
    rows = [["File Name", " Start (s)", "END", "Transcript", "Speaker ID", ""], [""] * 6]
    writer = csv.writer(saved := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([*rows, [path, *times, text, "007", ""]])
    (corpus / "sheet.csv").write_text(
        above + saved.getvalue().replace("\r\n", "\n"), newline=ending
    )
    listing = import_list(corpus / "sheet.csv", None, {})
    expected = {"id": "b é-00061500", "audio": str(corpus / "clips/b é.wav"), "start": 61.5}
    assert listing.records == [expected | {"duration": 1.5, "text": text, "speaker": "007"}]
    assert not listing.faults


def test_common_voice_quotes_nothing(imported):
    lines = ["client_id\tpath\tsentence_id\tsentence\tlocale", 'f0\ta.wav\t1\t"Go on, he said\ten']
    result = imported("\n".join([*lines, 'f1\tb é.wav\t2\t"Stop."\tpt-BR\n']), name="dev.tsv")
    assert parts(result, "id", "speaker", "text", "language") == [
        ("a", "f0", '"Go on, he said', "en"),
        ("b é", "f1", '"Stop."', "pt-BR"),
    ]


def test_speechbrain_counts_samples_and_has_a_placeholder(imported, corpus):
    sheet = "ID,duration,wav,start,stop,spk_id,wrd\nu,70.0,$data_root/a.wav,8000,32000,s,hi\n"
    assert parts(imported(sheet, "--root", corpus / "clips")) == [("u", 1, 3)]
    assert parts(imported("ID,duration,wav,start,stop\nu,3,a.wav,1,4")) == [("u", 1, 3)]
    listed = json.dumps({"u": {"wav": "{data_root}/a.wav", "length": 70, "words": "hi"}}, indent=1)
    assert parts(imported(listed, name="a.json"), "id", "duration", "text") == [("u", 70, "hi")]


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("path,file\na.wav,a.wav", "both 'path' and 'file' could be the audio; --column"),
        ("audio,text,text\na.wav,x,y", "rename one"),
        ("name,note\na.wav,x", "none of the columns 'name', 'note'"),
        ("audio;start\na.wav;1,250", "line 2: '1,250' could be a fraction or thousands"),
        ("audio;start\na.wav;1,5\na.wav;1.250", "line 3: '1.250' could be"),
        ('audio,text\na.wav,"x\na.wav,y', "line 2: a cell opens with a quotation mark"),
        ("audio,text\na.wav,x, y", "line 2: has 3 cells under 2 headings"),
        ("audio,start\na.wav,soon", "line 2: its start, 'soon', is not seconds"),
        ("audio,start,end\na.wav,8000,16000", "has no part from 8000"),
        ("audio,start,end\na.wav,2,1", "not after its start"),
        ("audio,start,end,duration\na.wav,1,2,5", "not its duration apart"),
        ("audio\ngone.wav", "line 2: gone.wav: no such file"),
        ("id,audio\nu,a.wav\nu,b é.wav", "line 3: 'u' is also at"),
        ("audio\nb é.wav".encode("cp1252"), "line 2: not UTF-8"),
        ("audio\na.wav".encode("utf-16"), "not UTF-8"),
        ("audio\n", "lists no recordings"),
        ("", "lists no recordings"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(imported, sheet, cause):
    result = imported(sheet)
    assert result.exit_code == 1 and cause in result.stderr


def test_columns_can_be_named_and_can_have_units(imported):
    options = ["--column", "audio=Datei", "--column", "end="]
    result = imported("Datei,path,start_ms,end\na.wav,x,1500,x", *options)
    assert parts(result) == [("a-00001500", 1.5, None)]


def test_a_kaldi_folder_runs_no_command(secli, corpus, tmp_path):
    (folder := corpus / "data/dev").mkdir(parents=True)
    files = {
        "wav.scp": f"r1 clips/b é.wav\r\nr2 touch {tmp_path}/ran |\r\nr3 all.ark:12\r\n",
        "text": "u1\thello  there\nu2\n",
        "utt2spk": "u1 ann\nu2 bo\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    assert parts(secli("prepare-data", "import", folder)) == [("r1", None, None)]
    (folder / "segments").write_text("u1 r1 1.1 3.3\nu2 r1 60 -1\nu3 r2 0 1\nu4 r9 0 1\nu5 r1\n")
    result = secli("prepare-data", "import", folder)
    assert parts(result, "id", "start", "duration", "text", "speaker") == [
        ("u1", 1.1, 2.2, "hello  there", "ann"),
        ("u2", 60, None, None, "bo"),
    ]
    assert "wav.scp, line 2: holds a command" in result.stderr and "no 'r9'" in result.stderr
    assert result.exit_code == 1 and not (tmp_path / "ran").exists()


def test_nemo(imported):
    rows = [{"audio_filepath": "clips/a.wav", "offset": n, "duration": 1.25} for n in (0, 2.125)]
    result = imported(as_lines(x | {"text": "hi", "speaker": 3} for x in rows), name="nemo.json")
    assert parts(result) == [("a-00000000", 0, 1.25), ("a-00002125", 2.125, 1.25)]
    assert parts(result, "text", "speaker") == [("hi", "3")] * 2


def recording(kind="file", channels=(0,), **more):
    return {"id": "r", "sources": [{"type": kind, "channels": channels, "source": "a.wav"}]} | more


def supervision(name, start, duration):
    labels = {"text": name, "speaker": "ann", "recording_id": "r", "channel": 0}
    return {"id": name, "start": start, "duration": duration} | labels


def test_lhotse_supervisions_find_their_recordings(imported):
    lines = gzip.compress(as_lines([supervision("s", 2, 3)]).encode())
    assert "needs its recordings" in imported(lines, name="x_supervisions.jsonl.gz").stderr
    found = imported(gzip.compress(as_lines([recording()]).encode()), name="x_recordings.jsonl.gz")
    assert parts(found, "id", "start", "duration", "speaker") == [("s", 2, 3, "ann")]


def test_lhotse_cuts(imported):
    cut = {"start": 10, "duration": 5, "channel": 0, "recording": recording(), "type": "MonoCut"}
    changes = [
        {"supervisions": [supervision("whole", 0, 5)]},
        {"supervisions": [supervision("first", 0, 1), supervision("second", 2, 1)]},
        {"supervisions": [supervision("overhangs", -1, 3)]},
        {"recording": recording("command")},
        {"recording": recording(channels=[0, 1])},
        {"recording": recording(transforms=[{"name": "Speed"}])},
        {"type": "MixedCut"},
        {"recording": {"id": "r"}},
    ]
    cuts = [cut | {"id": f"c{n}"} | change for n, change in enumerate(changes)]
    result = imported(as_lines(cuts), name="cuts.jsonl")
    assert parts(result, "id", "start", "duration", "text") == [
        ("c0", 10, 5, "whole"),
        ("first", 10, 1, "first"),
        ("second", 12, 1, "second"),
        ("c2", 10, 5, None),
    ]
    for cause in ("command", "channels [0]", "Speed", "MixedCut", "line 8: not as Lhotse"):
        assert cause in result.stderr
