"""Minimising the worst-case loss of a linear score."""
