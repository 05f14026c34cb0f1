"""Watchers that each record the answer to one question about a run, so that a trace needs little memory."""
