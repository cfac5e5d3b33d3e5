#!/usr/bin/env bash
# The search: masked actions against penalties alone.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
search_setting
searched ppo
searched ppo-penalties
end_of_stages

for strategy in ppo ppo-penalties; do
    tag strategy $strategy <"$work/searches/$strategy/trajectory.jsonl"
done | table "Search: masks against penalties" "$method Means over the steps; count is their number." \
    --by strategy --columns strategy,count,reward,proxy_si_snri,parameters
printf '\nAs published:\n\n'
published search-masks | secli report - --columns published_claim
