"""Ops that write updates at indices taken from data."""
