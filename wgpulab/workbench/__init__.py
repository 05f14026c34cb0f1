"""Running, checking and timing ops. Headless."""
