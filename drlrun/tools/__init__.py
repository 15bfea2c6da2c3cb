"""What is done with a finished run: playing it back, exporting it, and studying its values and gradients."""
