#!/usr/bin/env bash
# HALO, Table 2.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=recipes/tables/halo.sh
source "$tables/halo.sh"

comparing=(--by "backbone,with_halo" --compare with_halo)
halo_table halo-backbones "HALO: backbones" \
    {gtcrn,gtcrn-overlap75,dpcrn-{ultralight,light,middle,large},lisennet,ul-unas}{,-halo}
