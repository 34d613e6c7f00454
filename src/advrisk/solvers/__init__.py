"""Flows, covers and isotonic regression on conflict graphs."""
