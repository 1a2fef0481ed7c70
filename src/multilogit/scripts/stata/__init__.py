"""Stata's language and commands. See table.py for how a command is declared."""
