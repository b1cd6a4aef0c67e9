"""Add zeros to compositions, and check that several conditions got the same number."""
