"""Adapters, and the executors that run a Job on them."""
