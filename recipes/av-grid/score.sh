#!/bin/sh
# Mixes each clip at 0 dB with another sentence of the same talker, three times over, and scores
# the model with the clip's own video, and with that of a third sentence.
set -eu
if [ $# -ne 3 ]; then
    echo "usage: $0 MODEL CLIPS_MANIFEST WORK_FOLDER" >&2
    exit 2
fi
model=$1 clips=$2 work=$3
mkdir -p "$work"

secli prepare-data mix-videos "$clips" --snr 0 0 --same-talker 1 --seed 1 \
    --count $((3 * $(wc -l <"$clips"))) -o "$work/mixed" --overwrite >"$work/right.jsonl"
python3 - "$work/right.jsonl" >"$work/wrong.jsonl" <<'END'
import json, sys

with open(sys.argv[1]) as lines:
    records = [json.loads(line) for line in lines]
for number, record in enumerate(records):
    heard = (record["target"], record["competitor"])
    other = next(x for x in records[number:] + records if x["target"] not in heard)
    print(json.dumps(record | {"video": other["video"]}))
END

for video in right wrong; do
    echo "With the $video video:" >&2
    secli enhance "$work/$video.jsonl" -m "$model" -o "$work/$video" --overwrite |
        secli score - --metrics si_snr >"$work/$video-scores.jsonl"
done
