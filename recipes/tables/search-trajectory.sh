#!/usr/bin/env bash
# The search: the path of the controller.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
search_setting
searched ppo
end_of_stages

table "Search: trajectory" "$method" --columns step,episode,action,name,parameters,proxy_si_snri,reward \
    <"$work/searches/ppo/trajectory.jsonl"
printf '\nAs published:\n\n'
published search-trajectory |
    secli report - --columns step,name,published_megaparameters,published_si_snri,published_reward
