#!/usr/bin/env bash
# train.sh DATA MORE_SPEECH WORK [TRAIN OPTIONS]
# Trains `default` into WORK/default.secli. Run it again to go on after a stop.
# docs/default-model.md says what DATA and MORE_SPEECH hold.
set -euo pipefail
data=$1 more=$2 work=$3

[ -e "$work/valid/choosing.jsonl" ] ||
    "$(dirname "$0")/validation.sh" "$data/speech/valid" "$data/noise/valid" "$work/valid"

# A folder counts once for each time it is named: studio speech is scarce, so it counts five times.
sources=(--noise "$data/noise/train" --valid "$work/valid/choosing.jsonl")
for folder in "$data/speech/train"{,} "$data/speech/train/ms-snsd"{,,} "$more"; do
    sources+=(--speech "$folder")
done

secli train default "${sources[@]}" --steps 19658 --set validate_every=2000 "${@:4}" \
    -o "$work/run" --resume | secli export - -o "$work/default.secli" --overwrite
