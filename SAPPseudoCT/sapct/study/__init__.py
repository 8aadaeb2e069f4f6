"""Studies over a library: folds, scores, statistics and tuning, here or on a cluster."""
