"""Every random stream is a named child of the run's seed, so no stream can disturb another."""

import hashlib


def child_seed(seed: int, *names: str | int) -> int:
    """A 63-bit seed. Unlike `seed + i`, neighbouring seeds share no children."""
    digest = hashlib.blake2b(repr((seed, *names)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1
