"""Many files: planning, bookkeeping, outputs and the tally."""
