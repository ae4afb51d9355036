"""What the numerical code needs from the process: threads, compilation, progress, input checks."""
