"""The only place that knows Gymnasium: spaces, dtypes, resets and action scaling."""
