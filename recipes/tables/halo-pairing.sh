#!/usr/bin/env bash
# Two backbones plain, with HALO, and with HALO on the next frame: three seeds, and longer runs.
# halo-pairing/ holds the scores so far at the local scale. To go on from them, copy them to WORK/scores/.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"

backbones=(gtcrn dpcrn-ultralight) seeds=(0 1 2) metrics=pesq,estoi,si_snr
pairings=(none previous next)
declare -A suffix=([none]='' [previous]=-halo [next]=-halo-next)
[ "$scale" != smoke ] || seeds=(0 1)

# each_run COMMAND: seed by seed, so that a recipe cut short leaves whole comparisons.
each_run() {
    local seed backbone pairing preset name
    for seed in "${seeds[@]}"; do
        for backbone in "${backbones[@]}"; do
            for pairing in "${pairings[@]}"; do
                preset=$backbone${suffix[$pairing]} name=long-$preset.$seed
                "$1"
            done
        done
    done
}

train_and_score() {
    [ ! -e "$work/scores/$name.jsonl" ] || return 0
    trained "$name" "$preset" "${training[@]}" --seed "$seed"
    scored "$name" "$test_set" $metrics
}

# With the seed in its id, a recording pairs up only with that of the same seed.
scores() {
    sed "s/\"id\": \"/&$seed\//" "$work/scores/$name.jsonl" |
        tag backbone "$backbone" | tag pairing "$pairing" | tag run "$seed"
}

halo_setting 5000
# The rate falls to zero, so only the end is worth validating.
[ "$scale" != local ] || training+=(--set validate_every=5000)
each_run train_and_score
end_of_stages

each_run scores | table "HALO: pairings" "$method The intervals are over ${#seeds[@]} seeds." \
    --by backbone,pairing --compare pairing=none --unit run --columns backbone,pairing,$metrics
each_run scores | table "HALO: pairings, seed by seed" "The intervals are over mixtures." \
    --by backbone,run,pairing --compare pairing=none --columns backbone,run,pairing,$metrics
