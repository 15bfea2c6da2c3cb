"""Statistics and plots over results. Nothing here imports torch."""
