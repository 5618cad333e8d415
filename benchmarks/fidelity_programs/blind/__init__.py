"""A test set of programs, written without sight of the timing model or of its predictions."""
