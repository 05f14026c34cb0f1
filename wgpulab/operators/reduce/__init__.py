"""Ops that fold rows: the reductions, and those that rewrite each row from its total."""
