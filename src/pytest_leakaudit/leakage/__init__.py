"""Audits that look for information crossing from held-out rows into an evaluation."""
