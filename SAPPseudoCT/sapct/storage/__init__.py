"""Safe storage: atomic writes, locks, hashes, the stage cache and result folders."""
