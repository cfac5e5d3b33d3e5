#!/usr/bin/env bash
# train.sh CORPUS VALID WORK [TRAIN OPTIONS]
# Trains both `laco-small` models into WORK, and scores selective state update on the second.
# Run it again to go on after a stop.
# CORPUS and VALID are what recipes/default/corpus.py and validation.py built.
set -euo pipefail
corpus=$1 valid=$2 work=$3 options=("${@:4}")

# stage NAME TRAIN_OPTION...
stage() {
    secli train "$(dirname "$0")/settings.toml" --speech "$corpus/speech.jsonl" \
        --noise "$corpus/no-instruments.jsonl" --rooms "$corpus/rooms.jsonl" \
        --valid "$valid/choosing.jsonl" "${@:2}" "${options[@]}" -o "$work/$1" --resume |
        secli export - -o "$work/$1.secli" --overwrite
}

stage first --set mixing.interrupted=0 --set mixing.second_talker=0.02
tuning=(--set optimiser.rate=2.5e-3 --set schedule.warmup_steps=30 --set schedule.cooldown=0.9)
tuning+=(--set mixing.far=0.06 --set loss.perceptual=0.05 --set loss.snr=0.04)
stage laco-small-12.5ms --init "$work/first" --seed 1 --steps 2400 "${tuning[@]}"
stage laco-small-75ms --init "$work/laco-small-12.5ms" --seed 2 --steps 900 "${tuning[@]}" \
    --set preset=laco-small-75ms

for scheme in paper paper-no-ssu; do
    secli enhance "$valid/choosing.jsonl" -m "$work/laco-small-75ms.secli" --scheme $scheme \
        --chunk-frames 16 -o "$work/$scheme" --overwrite |
        secli score - --skip-noisy --metrics pesq >"$work/$scheme.jsonl"
done
secli report "$work/paper.jsonl" "$work/paper-no-ssu.jsonl"
