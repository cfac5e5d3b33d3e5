#!/usr/bin/env bash
# LaCo-SENet: quality against latency.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
laco_setting

metrics=pesq,stoi,csig,cbak,covl
rows=(laco-{12.5,25,50,75,200}ms primek-net)
stage scores/laco-noisy cat "$test_set" \| score_all --metrics $metrics \| tag name noisy
for name in "${rows[@]}"; do
    trained "$name" "$name" "${training[@]}"
    scored "$name" "$test_set" $metrics
done
end_of_stages

{
    published laco-quality
    for name in laco-noisy "${rows[@]}"; do cat "$work/scores/$name.jsonl"; done
} | table "LaCo-SENet: quality against latency" "$method" \
    --compare name=laco-12.5ms --columns "name$(beside pesq stoi csig cbak covl)"
for name in "${rows[@]}"; do cat "$work/scores/$name.jsonl"; done | plot laco-quality - --x name --y pesq,stoi
