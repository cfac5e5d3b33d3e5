#!/usr/bin/env bash
# The search: its winner against the baseline, random search and two hand-made models.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
search_setting

for name in av-{audio-only,baseline,handcrafted}; do
    trained "$name" "$name" "${training[@]}"
done
for name in random ppo surrogate; do
    searched $name
    trained $name "$work/searches/$name/winner.toml"
done
rows=(av-{audio-only,baseline,handcrafted} random ppo surrogate)
for name in "${rows[@]}"; do
    scored "$name" "$test_set" si_snri
    stage "speed/$name" secli measure-latency -m "$work/models/$name.secli" --seconds 3 \| tag name "$name"
done
end_of_stages

{
    published search-models
    for name in "${rows[@]}"; do
        cat "$work"/{scores,speed}/"$name.jsonl"
        tag name "$name" <"$work/models/$name.jsonl"
    done
} | table "Search: models" "$method The last three rows are the winners of searches." \
    --compare name=av-baseline --columns "name,parameters,published_megaparameters$(beside si_snri rtf)"
