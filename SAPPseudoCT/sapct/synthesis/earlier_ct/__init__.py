"""The patient's own earlier CT: `placement` finds what of it still holds, and `merging` puts that into a result."""
