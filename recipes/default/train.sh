#!/usr/bin/env bash
# train.sh CORPUS VALID WORK [TRAIN OPTIONS]
# Trains `default` into WORK/default.secli. Run it again to go on after a stop.
# CORPUS and VALID are what corpus.py and validation.py built.
set -euo pipefail
corpus=$1 valid=$2 work=$3 options=("${@:4}") here=$(dirname "$0") from=''

# The network grows from the weights of release 0.1.0, which that release's train.sh makes.
mkdir -p "$work"
git -C "$here" show a1f2f6f:secli/weights/default.secli > "$work/stage-3.secli"

# stage NUMBER STEPS RATE MIXING_SETTING...: goes on from the stage before, or `from`, with `more` options.
stage() {
    local before=${from:-$work/stage-$(($1 - 1))/last.safetensors} mixing=("${@:4}")
    secli train default --init "$before" --speech "$corpus/speech.jsonl" \
        --rooms "$corpus/rooms.jsonl" --valid "$valid/choosing.jsonl" --seed "$1" --steps "$2" \
        --set "optimiser.rate=$3" --set data.batch=4 --set schedule.cooldown=0.85 \
        "${more[@]}" "${mixing[@]/#/--set=mixing.}" "${options[@]}" -o "$work/stage-$1" --resume
}

more=(--noise "$corpus/noise.jsonl")
from=$work/stage-3.secli stage 4 2797 8e-4 next_talker=0 interrupted=0

# The stages that follow dwell on what is hard. Each `songs` adds about 9% of singing.
songs=(--speech "$corpus/songs.jsonl")
hard=(--noise "$corpus/no-instruments.jsonl" "${songs[@]}" --set loss.lost=0.2 --set loss.speech=0.005)

more=("${hard[@]}")
stage 5 4000 6e-4 voice_like=0.18 far=0.06 next_talker=0 interrupted=0
hard+=(--set schedule.warmup_steps=30)
more=("${hard[@]}" "${songs[@]}" "${songs[@]}")
stage 6 1400 4e-4 voice_like=0.2 far=0.08 next_talker=0.5 interrupted=0
more=("${hard[@]}" --speech "$corpus/whispers.jsonl")
stage 7 6500 6e-4 voice_like=0.2 far=0.08 next_talker=0.4 interrupted=0
more=("${hard[@]}")
stage 8 3600 4e-4 voice_like=0.12 far=0.05 next_talker=0.35 interrupted=0.12
stage 9 2400 3e-4 voice_like=0.08 far=0.04 next_talker=0.35 interrupted=0.06 second_talker=0.1
stage 10 1200 3e-4 voice_like=0.08 far=0.04 next_talker=0.35 interrupted=0.07 second_talker=0.12

# Many interruptions teach it to take high notes for sirens, so songs follow.
more=("${hard[@]}" "${songs[@]}" "${songs[@]}" "${songs[@]}")
stage 11 500 2e-4 voice_like=0.08 far=0.07 next_talker=0.55 interrupted=0.025 second_talker=0.12

high=(--speech "$corpus/high-notes.jsonl")
last=("${hard[@]}" "${high[@]}" "${high[@]}" "${high[@]}" --set loss.snr=0.045)
usual=(voice_like=0.07 next_talker=0.4)
more=("${last[@]}" --set data.batch=8 --set loss.perceptual=0.08 --set loss.lost=0.15)
stage 12 3500 5e-4 "${usual[@]}" far=0.04 second_talker=0.06
more=("${last[@]}" --set data.batch=8 --set loss.perceptual=0.08)
stage 13 1750 3e-4 "${usual[@]}" far=0.08 second_talker=0.12
more=("${last[@]}" --set loss.perceptual=0.05 --set loss.lost=0.3)
stage 14 350 2e-4 "${usual[@]}" far=0.12 second_talker=0.3 interrupted=0.035

# `erased` guards whole voices, so `lost`, which costs PESQ, can all but go.
last+=(--set data.batch=8 --set loss.perceptual=0.08)
more=("${last[@]}")
stage 15 6800 1e-3 "${usual[@]}" far=0.08 second_talker=0.15 interrupted=0.04
last+=(--set schedule.cooldown=1 --set loss.lost=0.03)
more=("${last[@]}" --set loss.erased=0.05)
stage 16 5400 1e-3 "${usual[@]}" far=0.06 second_talker=0.1 interrupted=0.055
more=("${last[@]}" --set loss.erased=0.09 "${high[@]}")
stage 17 1350 2.8e-4 "${usual[@]}" far=0.1 second_talker=0.22 interrupted=0.04
"$here/treble.py" "$work/stage-17/last.safetensors" "$corpus" "$work/default.secli"
