"""The interpreter that runs a table of rows, and how it is compiled and cached."""
