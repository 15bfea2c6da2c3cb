# Runs a sweep's jobs side by side on this machine.
jobs: null  # how many at once; null suits the usable cores and the free memory
