"""Scoring a policy: by episodes, by exact values, and over tasks."""
