"""One check: a case, the subject that runs it, the reference that judges it, and the Report."""
