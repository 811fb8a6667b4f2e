"""Processes of AMD and Intel GPUs, from fdinfo written by hand."""

import pytest
from harness import MIB, until
from trees import fill


def fdinfo(client, mebibytes=1, busy=0, cycles=1000, address="0000:03:00.0"):
    return (
        f"drm-driver:\txe\ndrm-client-id:\t{client}\ndrm-pdev:\t{address}\n"
        f"drm-resident-vram0:\t{mebibytes} MiB\ndrm-cycles-ccs:\t{busy}\n"
        f"drm-total-cycles-ccs:\t{cycles}\ndrm-engine-capacity-ccs:\t2"
    )


def memory_by_pid(gpu):
    return {p["pid"]: p["memory_used_bytes"] / MIB for p in gpu["processes"]}


def test_a_client_counts_once_however_many_descriptors_and_processes_share_it(node, machine):
    machine.add_card(0, "xe")
    machine.add_card(1, "xe")
    for pid, fd in [(100, 3), (100, 4), (101, 3)]:
        machine.open_client(pid, fd, fdinfo(7, 10))
    machine.open_client(100, 5, fdinfo(8, 5), "card0")
    machine.open_client(101, 6, fdinfo(7, 30, address="0000:04:00.0"), "renderD129")
    machine.open_client(50, 9, fdinfo(9, 20), "card0", "systemd-logind")
    machine.open_client(200, 9, fdinfo(9, 20), "card0", "gnome-shell")
    machine.open_client(300, 9, fdinfo(10, 0))
    machine.open_client(400, 9, fdinfo(11), name="gpuward-probe")
    first, second = node.json("list")["gpus"]
    assert memory_by_pid(first) == {100: 15, 200: 20}
    assert memory_by_pid(second) == {101: 30}
    assert first["metrics"]["running_processes"] == 2


def test_clients_come_and_go_and_an_heir_takes_over(node, machine):
    machine.add_card(0, "xe")
    node.start(None)
    assert node.gpus()[0]["allocation"] == "unallocated"
    machine.open_client(100, 3, fdinfo(7, 10))
    machine.open_client(101, 3, fdinfo(7, 10))
    assert node.gpu_when(0, lambda gpu: memory_by_pid(gpu) == {100: 10})["allocation"] == "shared"
    machine.end(100)
    node.gpu_when(0, lambda gpu: memory_by_pid(gpu) == {101: 10})
    # Its descriptor's number is used again, for another file.
    (machine.proc / "101/fd/3").unlink()
    fill(machine.proc, {"101/fdinfo/3": "pos:\t0"})
    assert node.gpu_when(0, lambda gpu: not gpu["processes"])["metrics"]["utilization_ratio"] == 0


def test_cycles_are_divided_by_capacity_and_neither_history_nor_a_dip_counts(node, machine):
    machine.add_card(0, "xe")
    machine.open_client(100, 3, fdinfo(7, busy=9000))
    node.start(None, interval="1s")
    seen = set()

    def step(mebibytes, **counts):
        def look(gpu):
            seen.add(gpu["metrics"].get("utilization_ratio"))
            return memory_by_pid(gpu) == {100: mebibytes}

        machine.open_client(100, 3, fdinfo(7, mebibytes, **counts))
        node.gpu_when(0, look)

    step(2, busy=8900, cycles=2000)
    step(3, busy=9500, cycles=3000)
    assert seen - {None, 0} == {(9500 - 9000) / 1000 / 2}


def test_a_kernel_that_says_nothing_in_fdinfo_still_has_its_processes_listed(node, machine):
    machine.add_card(0, "i915")
    machine.open_client(100, 3, "pos:\t0")
    (gpu,) = node.json("list")["gpus"]
    assert [(p["pid"], p["memory_used_bytes"]) for p in gpu["processes"]] == [(100, None)]
    assert gpu["missing"]["utilization_ratio"] == "not_supported"


def test_in_a_container_no_client_in_sight_is_not_an_idle_gpu(node, machine):
    machine.add_card(0, "i915")
    (machine.proc / "self").symlink_to("1")
    missing = node.json("list")["gpus"][0]["missing"]
    assert missing["utilization_ratio"] == missing["running_processes"] == "not_permitted"
    assert "PID namespace" in node.explain("utilization_ratio")["why"]


@pytest.mark.parametrize(("listed", "found"), [([100], {100}), ([100, 0], {100, 200})])
def test_the_kernels_list_replaces_the_search_unless_it_has_gaps(node, machine, listed, found):
    machine.add_card(0, "xe")
    machine.open_client(100, 3, fdinfo(7))
    machine.open_client(200, 3, fdinfo(8))
    rows = [f"{'app':>20} {pid:5} 128   n    n  1000          0" for pid in listed]
    heading = "             command  tgid dev master a   uid      magic"
    fill(machine.root, {"sys/kernel/debug/dri/0/clients": "\n".join([heading, *rows])})
    assert memory_by_pid(node.json("list")["gpus"][0]).keys() == found


@pytest.mark.parametrize("client_list", ["1", "not_supported"])
def test_the_simulators_processes_come_and_go(node, client_list):
    node.start(
        node.scenario(f"gpus: [{{kernel_driver: i915, values: {{client_list: {client_list}}}}}]")
    )
    pid = int(node.sim("add-process", "--memory", "3MiB"))
    until(lambda: memory_by_pid(node.gpus()[0]) == {pid: 3})
    node.sim("remove-process")
    until(lambda: not node.gpus()[0]["processes"])


def test_an_fdinfo_that_cannot_be_read_is_not_an_idle_gpu(node):
    node.start("arc-i915")
    node.sim("fault", "denied")
    gpu = node.gpu_when(0, lambda gpu: gpu["missing"].get("utilization_ratio") == "not_permitted")
    assert len(gpu["processes"]) == 2
    node.gpu_when(0, lambda gpu: gpu["allocation"] == "unavailable")
