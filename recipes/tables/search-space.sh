#!/usr/bin/env bash
# The search: its space, and where in it the search went.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
search_setting
searched ppo
searched random
end_of_stages

published search-space | table "Search: the space" "$method" \
    --columns name,published_options,published_baseline,published_final
for strategy in ppo random; do
    printf '\nThe candidates that %s tried, best first:\n\n' $strategy
    secli report "$work/searches/$strategy.jsonl" --sort -reward \
        --columns encoder,bottleneck,repeats,blocks,expansion,visual,parameters,proxy_si_snri,reward,within_budget
done
