"""A config-driven deep reinforcement learning experiment runner."""
