"""MR simulated from a CT: `tissues` gives the signals of water and fat, and `scanner` makes images of those."""
