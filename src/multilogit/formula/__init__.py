"""Grammar, expressions with their derivatives, and the frozen design that encodes rows."""
