#!/usr/bin/env bash
# Every table of the three papers, as Markdown on stdout. docs/results.md has the options.
options=("$@")
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/tables/common.sh"

case $scale in
local) needs speech noise video ;;
paper) needs voicebank dns didispeech lrs3 cec2 ;;
esac
for name in laco-{quality,state-update,speed} halo-{ablations,backbones,pairing} \
    search-{space,models,trajectory,masks}; do
    "$tables/$name.sh" "${options[@]}"
done
