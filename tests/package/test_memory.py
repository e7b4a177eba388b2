from types import SimpleNamespace

import psutil
import pytest

import tfgraphrec as gr
from tfgraphrec.memory import available_memory, check_memory

MACHINE = 3 * 2**30
V1 = {"memory.limit_in_bytes": 1000, "memory.usage_in_bytes": 900}
V1["memory.stat"] = "cache 600\ninactive_file 1\ntotal_inactive_file 300\ntotal_active_file 200"
V2 = {"memory.max": 1000, "memory.current": 900}
V2["memory.stat"] = "file 600\nshmem 100\ninactive_file 300\nactive_file 200"


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))


@pytest.mark.parametrize(
    ("membership", "groups", "expected"),
    [
        ("0::/", {"": V2}, 600),
        ("0::/", {"": V2 | {"memory.max": "max"}}, MACHINE),
        ("0::/", {"": {"memory.max": 1000, "memory.current": 1001}}, 0),
        ("0::/pod/job", {"pod": V2, "pod/job": V2 | {"memory.max": "max"}}, 600),
        ("0::/pod/job", {"pod": V2, "pod/job": V2 | {"memory.max": 950}}, 550),
        ("0::/mine", {"other": V2}, MACHINE),
        ("5:cpu,cpuacct:/\n4:memory:/docker/1f\n0::/", {"memory": V1}, 600),
        ("4:memory:/slurm/job", {"memory/slurm/job": V1}, 600),
        ("4:memory:/", {"memory": V1 | {"memory.limit_in_bytes": 2**63 - 4096}}, MACHINE),
    ],
)
def test_the_tightest_limit_counts_and_file_cache_is_free(tmp_path, membership, groups, expected):
    files = {f"sys/fs/cgroup/{x}/{name}": y for x in groups for name, y in groups[x].items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert available_memory(tmp_path) == expected


def test_a_system_without_control_groups_has_the_machines_memory(tmp_path):
    assert available_memory(tmp_path) == MACHINE


def test_a_refusal_gives_the_need_and_the_remedy():
    check_memory(1, "Training", "Sample.")
    with pytest.raises(gr.DataError, match=r"Training needs about 4\.0 GB .* is free\. Sample\."):
        check_memory(4 * 2**30, "Training", "Sample.")
