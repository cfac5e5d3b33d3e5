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
    secli train default --speech "$corpus/speech.jsonl" --rooms "$corpus/rooms.jsonl" \
        --valid "$valid/choosing.jsonl" --seed "$1" --set data.batch=4 --set schedule.cooldown=0.85 \
        "${@:2}" "${options[@]}" -o "$work/stage-$1" --resume
}

stage 4 --init "$work/stage-3.secli" --noise "$corpus/noise.jsonl" --steps 2797 \
    --set optimiser.rate=8e-4 --set mixing.next_talker=0
"$here/treble.py" "$work/stage-4/last.safetensors" "$corpus" "$work/with-treble.secli"

# The short stages that follow dwell on what is hard. Each `songs` adds about 6% of singing, and
# instruments are left out, as their notes are too like sung ones.
grep -F '"kind": "singing"' "$corpus/speech.jsonl" > "$corpus/songs.jsonl"
grep -vF '"kind": "instruments"' "$corpus/noise.jsonl" > "$corpus/no-instruments.jsonl"
songs=(--speech "$corpus/songs.jsonl")
hard=(--noise "$corpus/no-instruments.jsonl" --set loss.lost=0.2 --set loss.speech=0.005)

stage 5 --init "$work/with-treble.secli" "${hard[@]}" "${songs[@]}" --steps 4000 \
    --set optimiser.rate=6e-4 --set mixing.voice_like=0.18 --set mixing.far=0.06 \
    --set mixing.next_talker=0
hard+=(--set schedule.warmup_steps=30 "${songs[@]}" "${songs[@]}")
stage 6 --init "$work/stage-5/last.safetensors" "${hard[@]}" "${songs[@]}" --steps 1400 \
    --set optimiser.rate=4e-4 --set mixing.voice_like=0.2 --set mixing.far=0.08 \
    --set mixing.next_talker=0.5

secli export "$work/stage-6/last.safetensors" -o "$work/default.secli" --overwrite
