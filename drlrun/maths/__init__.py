"""Pure tensor functions, one per formula."""
