"""Cases: the files of each patient, in folders or in a CSV list."""
