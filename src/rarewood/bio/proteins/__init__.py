"""Protein chains, and the table of residue pairs from which contacts are learned."""
