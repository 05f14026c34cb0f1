"""A Report as static HTML, which reads the same with or without a live kernel."""
