import os
from types import SimpleNamespace

import psutil
import pytest

from drlrun.core import machine

GB = 10**9


@pytest.fixture
def host(tmp_path, monkeypatch):
    """64 cores and 100 GB, with control groups as described."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=100 * GB, available=80 * GB))
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)

    def measure(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        return machine.usable_cores(), machine.total_memory() / GB, machine.free_memory() / GB

    return measure


def test_without_limits_the_whole_machine_is_usable(host):
    assert host({}) == (64, 100, 80)
    assert host({"membership": "0::/", "cpu.max": "max 100000", "memory.max": "max"}) == (64, 100, 80)


def test_version_2_takes_the_tightest_limit_above_the_process(host):
    files = {
        "membership": "0::/job/step",
        "job/cpu.max": "250000 100000",
        "job/step/cpu.max": "800000 100000",
        "job/memory.max": 8 * GB,
        "job/memory.current": 7 * GB,
        "job/memory.stat": f"anon {2 * GB}\nactive_file {GB}\ninactive_file {4 * GB}",
        "job/step/memory.max": "max",
    }
    assert host(files) == (3, 8, 6)


def test_version_1_in_a_container_that_sees_only_its_own_group(host):
    files = {
        "membership": "4:memory:/docker/abc\n3:cpuset:/docker/abc\n2:cpu,cpuacct:/docker/abc",
        "cpu/cpu.cfs_quota_us": 50_000,
        "cpu/cpu.cfs_period_us": 100_000,
        "memory/memory.limit_in_bytes": 4 * GB,
        "memory/memory.usage_in_bytes": 3 * GB,
        "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {2 * GB}",
    }
    assert host(files) == (1, 4, 3)
    assert host({"cpu/cpu.cfs_quota_us": -1, "memory/memory.limit_in_bytes": 2**63 - 4096}) == (64, 100, 80)
