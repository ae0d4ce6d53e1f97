"""Feature selection: DEFW, MSRD, the choice of a subset, and the ROSEFW-RF pipeline."""
