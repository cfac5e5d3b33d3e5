#!/usr/bin/env bash
# train.sh DATA MORE WORK [TRAIN OPTIONS]
# Trains `default` into WORK/default.secli. Run it again to go on after a stop.
# docs/default-model.md says what DATA and MORE hold.
set -euo pipefail
data=$1 more=$2 work=$3 options=("${@:4}")

[ -e "$work/valid/choosing.jsonl" ] ||
    "$(dirname "$0")/validation.sh" "$data/speech/valid" "$data/noise/valid" "$work/valid"

# stage NUMBER TRAIN_OPTION...: trains on the folders in `speech` and `noise`.
stage() {
    secli train default "${speech[@]/#/--speech=}" "${noise[@]/#/--noise=}" \
        --valid "$work/valid/choosing.jsonl" --set validate_every=2000 "${@:2}" "${options[@]}" \
        -o "$work/stage-$1" --resume
}

# No piece of speech has this much rumble, so the targets keep all of it.
no_rumble=(--set mixing.rumble=0 --set mixing.kept_rumble_db=200)

# A folder counts once for each time that it is named. Studio speech and busy places are scarce.
speech=("$data/speech/train"{,} "$data/speech/train/ms-snsd"{,,} "$more/librispeech")
noise=("$data/noise/train")
stage 1 --steps 19658 --set loss.snr=0.008 --set loss.perceptual=0.012 \
    --set mixing.rooms=0.15 --set mixing.drying=0 "${no_rumble[@]}"

speech=("$data/speech/train"{,} "$more/librispeech" "$more/ms-snsd"{,,,,,,,})
noise+=("$more/moodist"{,/places,/urban,/transport})
stage 2 --init "$work/stage-1" --steps 19178 --seed 2 \
    --set optimiser.rate=3e-3 --set schedule.cooldown=0.85 --set loss.snr=0.016 "${no_rumble[@]}"
stage 3 --init "$work/stage-2/last.safetensors" --steps 18922 --seed 3 \
    --set optimiser.rate=2.5e-3 --set schedule.cooldown=0.85
secli export "$work/stage-3/last.safetensors" -o "$work/default.secli" --overwrite
