#!/usr/bin/env bash
# HALO, Table 1. Two more seeds of the baseline show how large a difference means anything.
# shellcheck source=recipes/tables/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=recipes/tables/halo.sh
source "$tables/halo.sh"

comparing=(--compare name=gtcrn)
halo_table halo-ablations "HALO: ablations on GTCRN" noisy gtcrn gtcrn.1 gtcrn.2 \
    gtcrn-{no-overlap,fixed-fixed,decimate-fixed,decimate-duplicate,halo-unwidened,halo}
