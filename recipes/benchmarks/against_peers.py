"""secli beside public denoisers: wall time of whole commands on one core, start-up included.

    python recipes/benchmarks/against_peers.py \
        --gtcrn gtcrn_simple.onnx --ul-unas ulunas_stream_simple.onnx \
        --fastenhancer fastenhancer_t.spec.onnx | secli report -
"""

import sys
from functools import partial
from itertools import count
from pathlib import Path

import click
from timing import (
    OUT,
    SCRATCH,
    SECLI,
    enhance,
    in_turns,
    many,
    measure,
    record,
    report,
    stream,
    use_one_core,
)

PEER = [sys.executable, Path(__file__).with_name("peer.py")]


def compare(name, model, onnx):
    def beside_peer(folder, rounds, **cases):
        peer = partial(measure, [*PEER, onnx, folder, "-o", OUT])
        theirs, *ours = (x["wall_s"] for x in in_turns(peer, *cases.values(), rounds=rounds))
        for case, seconds in zip(cases, ours):
            ratio = round(theirs / seconds, 2)
            report(model=name, case=case, secli_s=seconds, peer_s=theirs, times_as_fast=ratio)

    short, long = record(2).parent, record(500)
    enhance(short, model)  # fills the compile cache
    cases = {"enhance, 500 s": partial(enhance, long.parent, model)}
    cases["stream, 500 s"] = partial(stream, long, model)
    if name == "default":
        wide = record(500, 48_000)
        for source in (record(2), record(2, 48_000)):
            enhance(source, model), stream(source, model)
        cases["enhance --live, 500 s"] = partial(enhance, long, model, 1, "--live")
        cases["enhance, 500 s at 48 kHz"] = partial(enhance, wide, model)
        cases["enhance --live, 500 s at 48 kHz"] = partial(enhance, wide, model, 1, "--live")
        cases["stream, 500 s at 48 kHz"] = partial(stream, wide, model)
    beside_peer(long.parent, 3, **cases)
    beside_peer(short, 9, **{"enhance, 2 s": partial(enhance, short, model)})
    if name == "default":
        folder = many(500, 2)
        beside_peer(folder, 3, **{"enhance, 500 files of 2 s": partial(enhance, folder, model)})


@click.command(help=__doc__)
@click.option("--gtcrn", type=click.Path(exists=True))
@click.option("--ul-unas", type=click.Path(exists=True))
@click.option("--fastenhancer", type=click.Path(exists=True))
def main(gtcrn, ul_unas, fastenhancer):
    use_one_core()
    if fastenhancer:
        compare("default", "default", fastenhancer)
    for name, onnx in (("gtcrn", gtcrn), ("ul-unas", ul_unas)):
        if onnx:
            model = SCRATCH / f"{name}.secli"
            measure([*SECLI, "export", name, "--random-weights", 0, "-o", model])
            compare(name, model, onnx)
    caches = (str(SCRATCH / f"cache{number}") for number in count())
    first, helping = in_turns(
        lambda: enhance(record(2), SECLI_CACHE=next(caches)), partial(measure, [*SECLI, "--help"])
    )
    report(model="default", case="first run", secli_s=first["wall_s"])
    report(case="--help", secli_s=helping["wall_s"])


if __name__ == "__main__":
    main()
