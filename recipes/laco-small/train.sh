#!/usr/bin/env bash
# train.sh CORPUS VALID WORK [TRAIN OPTIONS]
# Trains `laco-small-12.5ms` into WORK. Run it again to go on after a stop.
# CORPUS and VALID are what recipes/default/corpus.py and validation.py built.
set -euo pipefail
corpus=$1 valid=$2 work=$3

secli train "$(dirname "$0")/settings.toml" --speech "$corpus/speech.jsonl" \
    --noise "$corpus/no-instruments.jsonl" --rooms "$corpus/rooms.jsonl" \
    --valid "$valid/choosing.jsonl" --set mixing.interrupted=0 --set mixing.second_talker=0.02 \
    "${@:4}" -o "$work/run" --resume |
    secli export - -o "$work/laco-small-12.5ms.secli" --overwrite
