#!/usr/bin/env bash
# LaCo-SENet: real-time factor against chunk size, in the paper's scheme and in the engine.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"

chunks=1,2,4,8,16,32,64 seconds=2
[ "$scale" != smoke ] || chunks=1,64 seconds=0.02
for name in laco-{12.5,200}ms; do
    stage "speed/$name" secli measure-latency -m "$name" --backend engine,pytorch \
        --chunk-frames $chunks --seconds $seconds \| tag name "$name"
done
end_of_stages

cat "$work"/speed/laco-*.jsonl <(published laco-speed) |
    table "LaCo-SENet: speed against chunk size" \
        "Full size, random weights, one core. The scheme 'delayed' is the engine's." \
        --by name,scheme,chunk_frames --columns "name,scheme,chunk_frames$(beside rtf)"
plot laco-speed "$work"/speed/laco-*.jsonl
