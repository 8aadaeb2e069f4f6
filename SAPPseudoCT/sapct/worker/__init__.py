"""The child process that 3D Slicer talks to."""
