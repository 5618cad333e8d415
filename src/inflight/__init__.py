"""In Flight: a course on asynchronous CUDA in Python."""
