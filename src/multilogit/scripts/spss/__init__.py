"""The runner of SPSS syntax."""
