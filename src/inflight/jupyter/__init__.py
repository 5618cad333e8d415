"""The cell magic and the widgets."""
