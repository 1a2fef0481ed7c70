"""Timings of every feature, beside a peer where one exists. Run `python -m benchmarks --help`."""
