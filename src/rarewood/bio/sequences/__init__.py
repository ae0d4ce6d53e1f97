"""DNA, RNA and protein sequences: reading them, and turning them into rows of a table."""
