"""A table as blocks of one-byte bins, in memory or on disk, and the views that learners read.

Every row has a *key*: a 32-bit hash of its number and the seed. A block holds its rows in order
of class and key, so any random share of any class, which is what partitions, bags and samples
are, is one run of rows in each block. Which rows that share holds does not depend on the blocks.
"""
