"""Pictures and reports of a trace."""
