"""A replay runs no Python, so the Python that runs during a recording is watched.

`watch` picks the frames to follow, by the lists in `trust`. `instructions` and `attributes` tell what a frame is about
to read, `state` notes it, and before each replay `guard` checks that none of it has changed.
"""
