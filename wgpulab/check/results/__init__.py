"""What a check found: the Report, its causes, and its words."""
