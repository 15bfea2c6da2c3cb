"""What TensorBoard is given: a sweep's means as it runs, and a comparison's bands."""
