"""Mirroring a run to Weights & Biases or MLflow. Each tracker reads the run's files from a process of its own."""
