"""Stata and SPSS scripts, translated to calls of the public API."""
