"""The trace: its data, and the files it is stored in."""
