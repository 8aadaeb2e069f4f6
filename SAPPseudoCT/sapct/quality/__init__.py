"""Whether a result can be trusted: plausibility checks, and the verdict that follows from their findings."""
