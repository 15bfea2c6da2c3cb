"""What every layer shares: errors, seeds, the registry and the run folder."""
