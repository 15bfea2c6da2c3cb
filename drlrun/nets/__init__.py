"""Encoders, policies, critics and the normaliser."""
