# mypy: allow-untyped-defs
"""Handing rows to a helper thread through its mailbox: a state, the first row's address, and the number of rows.

An offer that the helper has not yet taken can be taken back, so a helper that is slow to come, or gone, stalls nothing.
"""

import opcodes as o
from numba import int64
from simd import compiled, numbers, pointer
from system import call, pause, peek, post, swap

EMPTY, OFFERED, TAKEN = range(3)
SPINS = 256  # between two chances for other threads to have the core
PATIENCE = 200  # such chances, about a millisecond, before an idle helper starts to nap
NAP_MICROSECONDS, NAPS = 50, 250  # then it leaves; a new thread for each update would cost much of the gain


@compiled
def await_state(mailbox, state, sched_yield):
    """False if patience ran out first."""
    for spin in range(1, SPINS * PATIENCE):
        if peek(mailbox) == state:
            return True
        pause()
        if spin % SPINS == 0:
            call(sched_yield, (spin,))
    return False


@compiled
def nap_until_offered(mailbox, usleep):
    for _ in range(NAPS):
        call(usleep, (NAP_MICROSECONDS,))
        if peek(mailbox) == OFFERED:
            return True
    return False


@compiled
def offer(row, address):
    at, distance, count = numbers(row)[:3]
    mailbox = pointer(at, int64)
    mailbox[1], mailbox[2] = address + distance * o.WIDTH * 8, count
    post(mailbox, OFFERED)


@compiled
def reclaim(row):
    """How many of the rows after this one the helper has done: all that it was offered, or none."""
    at, sched_yield, count = numbers(row)[:3]
    mailbox = pointer(at, int64)
    if peek(mailbox) == OFFERED and swap(mailbox, OFFERED, EMPTY):
        return 0
    while not await_state(mailbox, EMPTY, sched_yield):
        pass
    return count


@compiled
def serve(row):
    at, sched_yield, usleep, interpret = numbers(row)[:4]
    mailbox = pointer(at, int64)
    while await_state(mailbox, OFFERED, sched_yield) or nap_until_offered(mailbox, usleep):
        if swap(mailbox, OFFERED, TAKEN):
            call(interpret, (mailbox[1], mailbox[2], 0, mailbox[2]))
            post(mailbox, EMPTY)
