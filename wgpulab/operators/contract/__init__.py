"""Sums of products: MatMul and Einsum."""
