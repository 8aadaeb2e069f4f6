"""Writing safely and finding again: atomic writes, locks, hashes, stored stages and result folders."""
