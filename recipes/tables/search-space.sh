#!/usr/bin/env bash
# The search: its space, and where in it the search went.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
search_setting
searched ppo
end_of_stages

published search-space | table "Search: the space" "$method" \
    --columns name,published_options,published_baseline,published_final
printf '\nThe candidates that our search tried, best first:\n\n'
secli report "$work/searches/ppo.jsonl" --sort -reward \
    --columns encoder,bottleneck,repeats,blocks,expansion,visual,parameters,proxy_si_snri,reward
