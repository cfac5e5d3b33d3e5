#!/usr/bin/env bash
# validation.sh SPEECH NOISE OUT
# Makes the validation set of `default` from held-out speech and noise: OUT/conditions.jsonl for
# the model card, a `condition` in each record, and OUT/choosing.jsonl for choosing checkpoints.
set -euo pipefail
speech=$1 noise=$2 out=$3 seed=100
mkdir -p "$out"

mix() { secli prepare-data mix --speech "$speech" --noise "$noise" --overwrite "$@"; }

condition() {
    mix -o "$out/$1" --count 20 --seconds 6 --seed $((seed += 1)) --level -36 -24 "${@:2}" |
        sed "s|^{\"id\": \"|{\"condition\": \"$1\", \"id\": \"$1/|"
}

{
    condition recorded --snr 0 20
    condition synthetic --snr 0 20 --set synthetic=1 --set colouring=1
    condition babble --snr 3 20 --set babble=1
    condition rooms --snr 0 20 --set rooms=1
    condition low-snr --snr -5 3 --set more_noises=0.5
    condition high-snr --snr 20 30 --set more_noises=0.5
    condition clean --set clean=1
    condition rumble --snr 0 20 --set rumble=1
} >"$out/conditions.jsonl"

mix -o "$out/choosing" --preset wide --count 100 --seconds 5 --seed 7 --snr 0 20 --level -36 -24 \
    --set pauses=0 --set clean=0 --set speed=0 --set clipped=0 --set band_limited=0.03 \
    >"$out/choosing.jsonl"
