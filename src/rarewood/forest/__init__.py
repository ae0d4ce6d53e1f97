"""The partitioned forest: which rows each tree sees, and how a tree grows."""
