"""Errors, shapes, dtypes and other plain facts that every package needs."""
