"""Tuning settings by leave-one-out."""
