"""From recorded ATen ops to a table of primitives with planned memory."""
