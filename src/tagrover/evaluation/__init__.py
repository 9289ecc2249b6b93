"""Episodes, their metrics and the parallel runner."""
