"""Compiles a model file into one native function. It knows no architecture."""
