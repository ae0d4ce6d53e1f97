"""Whole jobs, from files to files and results. The commands only parse, call and print."""
