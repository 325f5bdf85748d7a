"""Tercet against its peers. `benchmarks/run` installs them and prints the tables."""
