"""Encoders, policies, critics, the normaliser and optimisers."""
