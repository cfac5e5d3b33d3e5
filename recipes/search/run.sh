#!/bin/sh
# Scores the points of av-small into WORK_FOLDER/av-small.jsonl, and replays the strategies on it.
# Run it again to go on after a stop. To go on from the table beside this file, copy that there.
# Each --set changes the proxy, and needs a new table.
set -eu
if [ $# -lt 4 ]; then
    echo "usage: $0 GRID_TALKER_FOLDER TRAINING_NOISE VALIDATION_NOISE WORK_FOLDER [--set KEY=VALUE]..." >&2
    exit 2
fi
grid=$1 noise=$2 held_out_noise=$3 work=$4
shift 4
here=$(dirname "$0")
mkdir -p "$work"

for split in train valid; do
    secli prepare-data videos "$grid" --split $split >"$work/$split.jsonl"
done
secli prepare-data mix-videos "$work/valid.jsonl" --noise "$held_out_noise" --count 24 \
    -o "$work/noisy" --overwrite >"$work/noisy.jsonl"
secli prepare-data mix-videos "$work/valid.jsonl" --count 24 \
    -o "$work/talkers" --overwrite >"$work/talkers.jsonl"

score() { python3 "$here/score_space.py" --speech "$work/train.jsonl" --set precision=float32 --set device=cpu "$@"; }

# Against noise, a short training does not hang on when the network begins to use the lips.
# Whole clips reach the widest dilations, whose taps would otherwise stay as they were drawn.
score "$work/av-small.jsonl" --noise "$noise" --valid "$work/noisy.jsonl" \
    --set search.proxy_steps=50 --set video.talkers=0 --set data.seconds=2.8 --set data.batch=2 \
    --set schedule.warmup_steps=3 --set schedule.cooldown=1 "$@"
# The space's own proxy, against a second talker.
score "$work/av-small-talkers.jsonl" --valid "$work/talkers.jsonl" --repeated 6 --only-repeated

python3 "$here/replay.py" "$work/av-small.jsonl" --beside "$work/av-small-talkers.jsonl" \
    --plot "$work/search-replay.png"
