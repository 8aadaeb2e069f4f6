"""Artefacts and findings that would mislead the masks or the methods, and their correction."""
