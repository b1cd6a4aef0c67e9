"""Whether predicted probabilities come true, and calibrators that mend them."""
