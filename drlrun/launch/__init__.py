"""Many runs: launching and tuning."""
