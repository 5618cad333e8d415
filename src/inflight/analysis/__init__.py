"""Order, races and findings, computed from a trace alone."""
