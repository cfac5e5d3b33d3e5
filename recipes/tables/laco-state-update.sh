#!/usr/bin/env bash
# LaCo-SENet: streamed in the paper's scheme, with and without selective state update.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
laco_setting

for name in laco-{12.5,25,50,75,200}ms; do
    trained "$name" "$name" "${training[@]}"
    for scheme in paper paper-no-ssu; do
        scored "$name" "$test_set" pesq "$name.$scheme" --scheme $scheme --chunk-frames 16
    done
done
end_of_stages

{
    published laco-state-update
    for scheme in paper paper-no-ssu; do cat "$work"/scores/laco-*.$scheme.jsonl | tag scheme $scheme; done
} | table "LaCo-SENet: selective state update" "$method Chunks of 16 frames." \
    --by name,scheme --compare scheme --columns "name,scheme$(beside pesq)"
