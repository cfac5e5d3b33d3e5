#!/usr/bin/env bash
# train.sh CORPUS VALID WORK [TRAIN OPTIONS]
# Trains `default` into WORK/default.secli. Run it again to go on after a stop.
# CORPUS and VALID are what corpus.py and validation.py built.
set -euo pipefail
corpus=$1 valid=$2 work=$3 options=("${@:4}") here=$(dirname "$0")

# The network grows from the weights of release 0.1.0, which that release's train.sh makes.
mkdir -p "$work"
git -C "$here" show a1f2f6f:secli/weights/default.secli > "$work/stage-3.secli"

# stage NUMBER TRAIN_OPTION...
stage() {
    secli train default --speech "$corpus/speech.jsonl" --noise "$corpus/noise.jsonl" \
        --rooms "$corpus/rooms.jsonl" --valid "$valid/choosing.jsonl" \
        --set data.batch=4 --set optimiser.rate=8e-4 --set schedule.cooldown=0.85 \
        "${@:2}" "${options[@]}" -o "$work/stage-$1" --resume
}

stage 4 --init "$work/stage-3.secli" --steps 2797 --seed 4

"$here/treble.py" "$work/stage-4/last.safetensors" "$corpus" "$work/default.secli" \
    --mixtures 1000 --steps 3000
