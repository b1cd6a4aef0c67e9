"""What every audit shares. Nothing here imports a sibling package."""
