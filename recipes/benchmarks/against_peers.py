"""secli beside public denoisers: wall time of whole commands on one core, start-up included.

    python recipes/benchmarks/against_peers.py RUNNER \
        --gtcrn gtcrn_simple.onnx --ul-unas ulunas_stream_simple.onnx \
        --fastenhancer fastenhancer_t.spec.onnx | secli report -

`RUNNER MODEL.onnx IN OUT` must run a streaming ONNX model over a folder, one hop per call.
"""

import sys
from functools import partial
from itertools import count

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


def compare(name, model, peer_command):
    def beside_peer(folder, rounds, **cases):
        peer = partial(measure, [*peer_command, folder, OUT])
        theirs, *ours = (x["wall_s"] for x in in_turns(peer, *cases.values(), rounds=rounds))
        for case, seconds in zip(cases, ours):
            ratio = round(theirs / seconds, 2)
            report(model=name, case=case, secli_s=seconds, peer_s=theirs, times_as_fast=ratio)

    short, long = record(2).parent, record(500)
    enhance(short, model)  # fills the compile cache
    whole, framewise = partial(enhance, long.parent, model), partial(stream, long, model)
    beside_peer(long.parent, 3, **{"enhance, 500 s": whole, "stream, 500 s": framewise})
    beside_peer(short, 9, **{"enhance, 2 s": partial(enhance, short, model)})
    if name == "default":
        folder = many(500, 2)
        beside_peer(folder, 3, **{"enhance, 500 files of 2 s": partial(enhance, folder, model)})


@click.command(help=__doc__)
@click.argument("runner", type=click.Path(exists=True))
@click.option("--gtcrn", type=click.Path(exists=True))
@click.option("--ul-unas", type=click.Path(exists=True))
@click.option("--fastenhancer", type=click.Path(exists=True))
def main(runner, gtcrn, ul_unas, fastenhancer):
    use_one_core()
    if fastenhancer:
        compare("default", "default", [sys.executable, runner, fastenhancer])
    for name, onnx in (("gtcrn", gtcrn), ("ul-unas", ul_unas)):
        if onnx:
            model = SCRATCH / f"{name}.secli"
            measure([*SECLI, "export", name, "--random-weights", 0, "-o", model])
            compare(name, model, [sys.executable, runner, onnx])
    caches = (str(SCRATCH / f"cache{number}") for number in count())
    first, helping = in_turns(
        lambda: enhance(record(2), SECLI_CACHE=next(caches)), partial(measure, [*SECLI, "--help"])
    )
    report(model="default", case="first run", secli_s=first["wall_s"])
    report(case="--help", secli_s=helping["wall_s"])


if __name__ == "__main__":
    main()
