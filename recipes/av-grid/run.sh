#!/bin/sh
# Trains av-grid, and scores it on held-out clips with the right video and with the wrong one.
# Run it again to go on after a stop.
set -eu
if [ $# -ne 3 ]; then
    echo "usage: $0 GRID_TALKER_FOLDER NOISE_FOLDER WORK_FOLDER" >&2
    exit 2
fi
grid=$1 noise=$2 work=$3
here=$(dirname "$0")
mkdir -p "$work"

for split in train valid test; do
    secli prepare-data grid "$grid" --split $split >"$work/$split.jsonl"
done
secli prepare-data mix-videos "$work/valid.jsonl" --snr 0 0 --same-talker 1 \
    -o "$work/valid-mixed" --overwrite >"$work/valid-mixed.jsonl"

secli train "$here/train.toml" --speech "$work/train.jsonl" --noise "$noise" \
    --valid "$work/valid-mixed.jsonl" -o "$work/run" --resume
secli train "$here/tune.toml" --speech "$work/train.jsonl" --noise "$noise" \
    --valid "$work/valid-mixed.jsonl" --init "$work/run" -o "$work/tuned" --resume
secli export "$work/tuned" -o "$work/av-grid.secli" --overwrite

sh "$here/score.sh" "$work/av-grid.secli" "$work/test.jsonl" "$work/test"
