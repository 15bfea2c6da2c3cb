"""Experience: the collector, replay and datasets."""
