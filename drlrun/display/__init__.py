"""Runs, sweeps and verdicts as the user sees them, from the command line or from Python."""
