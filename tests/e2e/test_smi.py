"""The nvidia-smi front, on a running agent."""

import os
import re
import signal
import subprocess

import pytest
from harness import FRONTS, MIB, NOBODY, PATIENCE, children_of, needs_root, until

STEADY = """
version: 1
driver_version: 590.48.01
every_gpu:
  name: NVIDIA L40S
  values: {memory_total_bytes: 46068MiB, power_watts: 100.5, temperature_celsius: 40}
gpus: [{minor: 2}, {minor: 0}, {minor: 1}]
"""
FLAT = {"GPUWARD_COMPAT_FLAT": "1"}
BARE = "--format=csv,noheader,nounits"


def smi(node, *arguments, **options):
    return node.run("compat", "--", "nvidia-smi", *arguments, **options)


def rows(node, fields, *arguments, **options):
    text = smi(node, f"--query-gpu={fields}", BARE, *arguments, **options).stdout
    return [line.split(", ") for line in text.splitlines()]


def as_nvgpu_reads(node, env):
    """It counts the lines of -L, and takes each GPU's memory from a fixed line of the table."""
    listed = smi(node, "-L", env=env).stdout.splitlines()
    table = smi(node, env=env).stdout.splitlines()
    cuda = float(re.search(r"CUDA Version: (\S+)", table[2])[1])
    first, step = (9, 4) if cuda >= 11 else (8, 3)
    for position, line in enumerate(listed):
        uuid = re.fullmatch(rf"GPU {position}: .+ \(UUID: (.+)\)", line)[1]
        cell = table[first + step * position].split("|")[2]
        yield uuid, *map(int, re.fullmatch(r" *(\d+)MiB / *(\d+)MiB ", cell).groups())


def test_it_agrees_with_list_and_selects_in_every_way(node):
    node.start_ready(node.scenario(STEADY))
    gpus = node.gpus()
    assert rows(node, "index, uuid,gpu_name,memory.total,power.draw,fan.speed") == [
        [str(g["index"]), g["uuid"], "NVIDIA L40S", "46068", "100.50", "[N/A]"] for g in gpus
    ]
    second = gpus[1]
    for name in (
        "1",
        second["uuid"],
        second["pci_address"],
        "0000" + second["pci_address"].upper(),
    ):
        assert rows(node, "index,count", "-i", name) == [["1", "3"]]
    assert rows(node, "index", "--id=0,2", env={"CUDA_VISIBLE_DEVICES": "1"}) == [["0"], ["2"]]
    assert smi(node, "-i", "3", status=6).stdout == "No devices were found\n"
    assert smi(node, "--query-gpu", "index", "--format", "csv").stdout == "index\n0\n1\n2\n"


def test_a_container_sees_its_own_gpus_from_zero(node):
    node.start_ready(node.scenario(STEADY))
    node.write("root/dev/nvidia1", "")
    assert rows(node, "index,uuid") == [["0", node.gpus()[2]["uuid"]]]


def test_a_process_is_named_as_it_was_started_and_its_name_stays_text(node):
    node.start_ready(node.scenario(STEADY))
    worker = node.spawn(
        ["/srv/a,b/\x1b[2J\n" + "x" * 30 + "/serve", "300"], executable="/bin/sleep"
    )
    node.sim("add-process", "--gpu", "1", "--pid", str(worker.pid), "--memory", "1234MiB")
    apps = until(lambda: smi(node, "--query-compute-apps=pid,name,used_memory", BARE).stdout)
    assert apps == f"{worker.pid}, /srv/a;b/\\x1b[2J\\n{'x' * 30}/serve, 1234\n"
    table = smi(node).stdout.splitlines()
    assert f"{worker.pid}      C   ...{'x' * 23}/serve       1234MiB |" in table[-2]
    assert {len(line) for line in table[1:]} == {0, 91}


def test_flat_shows_the_callers_instances_as_nvgpu_expects(node):
    node.start_ready("h100-mig")
    parts = node.gpus()[0]["partitions"]
    assert "  MIG 2g.20gb     Device  1: " in smi(node, "-L").stdout
    assert re.search(
        r"\|  0    3   0   1  \| .* \| 28      0 \|  2   0    2 .*\n.* / \d+MiB", smi(node).stdout
    )

    def described(part):
        sizes = (part["metrics"][f"memory_{key}_bytes"] // MIB for key in ("used", "total"))
        return part["uuid"], *sizes

    own = FLAT | {"CUDA_VISIBLE_DEVICES": f"{parts[1]['uuid']},{parts[0]['uuid']}"}
    assert list(as_nvgpu_reads(node, own)) == [described(parts[1]), described(parts[0])]
    assert len(list(as_nvgpu_reads(node, FLAT))) == 4
    name, *numbers = rows(node, "name,utilization.gpu,utilization.memory,temperature.gpu", env=own)[
        0
    ]
    assert name == "NVIDIA H100 80GB HBM3 MIG 2g.20gb"
    assert all(number.isdecimal() for number in numbers)


def test_other_vendors_show_only_where_there_is_no_nvidia_gpu(node):
    node.start_ready("mixed")
    assert [row[0] for row in rows(node, "uuid")] == [
        g["uuid"] for g in node.gpus() if g["vendor"] == "nvidia"
    ]
    node.stop()
    node.start_ready("radeon")
    (gpu,) = node.gpus()
    ((uuid, _, total),) = as_nvgpu_reads(node, FLAT)
    assert (uuid, total) == (gpu["uuid"], gpu["metrics"]["memory_total_bytes"] // MIB)


def test_with_no_agent_it_starts_none_and_switched_off_it_answers_empty(node):
    assert "finds no agent" in smi(node, env={"GPUWARD_SIMULATE": "h100"}, status=9).stderr
    assert not node.runtime.exists()
    node.start_ready("h100")
    off = {"GPUWARD_CLIENT_DISABLE": "1"}
    assert smi(node, "--query-gpu=index", "--format=csv", env=off).stdout == "index\n"
    assert list(as_nvgpu_reads(node, off)) == []
    assert len(rows(node, "index", env={"GPUWARD_CLIENT_DISABLE": "0"})) == 8


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("-q -d ECC,heat", '"heat" is not a section'),
        ("-q -x -d ECC", "does not go with -x"),
        ("-x", "go with -q"),
        ("-q --dtd", "goes with -q -x"),
        ("-q -f /nonexistent/log", "cannot write to /nonexistent/log: No such file"),
        ("--query-remapped-rows=pid", "--help-query-remapped-rows lists"),
        ("-i 0 -pl 300", "gpuward set --power-limit"),
        ("c2c -s", "gpuward topology"),
        ("--frobnicate", "gpuward --help"),
        ("--query-gpu=memory.usd --format=csv", 'Field "memory.usd" is not a valid field'),
        ("--query-gpu=index --format=xml", 'not "xml"'),
        ("-l soon", 'not "soon"'),
        ("-L --query-gpu=index", "does not go with"),
        ("-i", "needs a value"),
        ("-L=0", "takes no value"),
    ],
)
def test_what_it_cannot_do_is_refused(node, arguments, advice):
    done = smi(node, *arguments.split(), status=2)
    assert advice in done.stderr
    assert done.stdout == ""


def test_a_hung_gpu_has_no_values_and_a_lost_one_is_an_error(node):
    node.start_ready(node.scenario(STEADY))
    node.sim("fault", "hang", "--gpu", "1")
    until(lambda: rows(node, "power.draw") == [["100.50"], ["[Unknown Error]"], ["100.50"]])
    assert " ERR! " in smi(node, "-i", "1").stdout
    assert "The processes of GPU 1 are not known" in smi(node, "-i", "1").stdout
    assert "not known" in smi(node, "--query-compute-apps=pid", BARE, status=255).stderr
    node.sim("fault", "lost", "--gpu", "2")
    until(lambda: " is lost" in smi(node, "-L", status=None).stderr)
    assert [smi(node, "-L", "-i", n, status=None).returncode for n in "02"] == [0, 15]


def test_an_amd_gpu_gives_its_hot_spot_and_is_missed_when_it_vanishes(node):
    node.start_ready("mi300x-cpx")
    assert all(row[0].isdecimal() for row in rows(node, "temperature.gpu"))
    node.sim("fault", "vanish", "--gpu", "0")
    until(lambda: smi(node, "-L", status=None).returncode == 15)


def test_readers_need_neither_the_driver_nor_an_answer_from_the_agent(node):
    node.start_ready(node.scenario(STEADY), interval="1h")
    for pid in (node.agent.pid, *children_of(node.agent.pid)):
        os.kill(pid, signal.SIGSTOP)
    before = node.calls()
    with_a_driver = [node.program, "sim", "exec", "--", FRONTS / "nvidia-smi"]
    readers = [node.spawn(with_a_driver, stdout=subprocess.PIPE) for _ in range(30)]
    assert all(b"46068MiB" in reader.communicate(timeout=PATIENCE)[0] for reader in readers)
    assert node.calls() == before


def test_an_agent_does_not_take_the_front_for_a_driver(node):
    del node.env["GPUWARD_NVML_LIBRARY"]
    done = node.run("compat", "--nvml", "--", node.program, "list", "--json")
    assert "is gpuward's own front" in done.stdout
    assert node.run("compat", "--no-nvml", "--", "printenv", "LD_LIBRARY_PATH", status=1)


@needs_root
def test_another_users_processes_do_not_leave_a_gpu_looking_free(node):
    node.let_anybody_run()
    node.config.write_text("privacy: own")
    node.start_ready(node.scenario("gpus: [{processes: [{name: secret}]}, {}]"))
    query = ("--query-compute-apps=gpu_uuid,pid,name,used_memory", BARE)
    done = smi(node, *query, status=4, **NOBODY)
    assert done.stdout == node.gpus()[0]["uuid"] + 3 * ", [Insufficient Permissions]" + "\n"
    assert "GPU 0 is in use" in done.stderr
    assert smi(node, *query, "-i", "1", **NOBODY).stdout == ""
    assert "GPU 0: Insufficient Permissions" in smi(node, **NOBODY).stdout
    assert "No running processes found" in smi(node, "-i", "1", **NOBODY).stdout
    report = smi(node, "-q", "-d", "PIDS", status=4, **NOBODY).stdout
    assert re.findall("Processes +: (.*)", report) == ["Insufficient Permissions", "None"]
    xml = smi(node, "-q", "-x", **NOBODY).stdout
    assert xml.count("<processes>Insufficient Permissions</processes>") == 1
    assert "secret" not in report + xml

    note = "\nGPU 0: may have processes that are not shown\n"
    assert note in node.run("list", **NOBODY).stdout
    assert "secret" in (listed := node.run("list").stdout)
    assert note not in listed


def test_a_tenant_is_refused_only_for_the_instances_that_it_has_been_given(node):
    instances = "[{profile: 3g.40gb}, {profile: 3g.40gb}]"
    node.start_ready(node.scenario(f"gpus: [{{mig: {instances}, processes: [{{mig_slot: 0}}]}}]"))
    (node.dir / "container").mkdir()
    (node.dir / "container/public").symlink_to(node.runtime / "public")
    for instance, status in zip(node.gpus()[0]["partitions"], (4, 0), strict=True):
        env = {
            "GPUWARD_RUNTIME_DIR": str(node.dir / "container"),
            "NVIDIA_VISIBLE_DEVICES": instance["uuid"],
        }
        done = smi(node, "--query-compute-apps=pid", BARE, status=status, env=env)
        assert done.stdout == ("[Insufficient Permissions]\n" if status else "")


@needs_root
def test_thirty_tenants_follow_a_restart_and_see_nobodys_processes(node):
    node.start_lasting(STEADY)
    neighbour = node.spawn(["neighbours-secret", "300"], executable="/bin/sleep")
    node.sim("add-process", "--gpu", "0", "--pid", str(neighbour.pid), "--memory", "1GiB")
    until(lambda: "neighbours-secret" in smi(node).stdout)
    fence = f"""
        mount -t tmpfs none /run && mkdir -p /run/gpuward/public
        mount --bind -o ro {node.runtime}/public /run/gpuward/public
        mount -t tmpfs none {node.dir}
        ! touch /run/gpuward/public/mine 2>/dev/null && unset GPUWARD_RUNTIME_DIR && exec "$@"
    """
    outputs = [node.write(f"tenant{n}", "") for n in range(30)]
    for path in outputs:
        with path.open("w") as output:
            command = ["unshare", "--mount", "sh", "-ec", fence, "sh", FRONTS / "nvidia-smi"]
            node.spawn([*command, "-lms", "300"], stdout=output, stderr=output)

    def all_say(text):
        until(lambda: all(text in path.read_text() for path in outputs))

    all_say(" 100W /")
    node.kill()
    all_say("has stopped reporting")
    node.sim("set", "power_watts=222")
    node.restart()
    all_say(" 222W /")
    for path in outputs:
        text = path.read_text()
        before, _, after = text.partition("has stopped reporting")
        assert set(re.findall(r"(\d+)W /", before)) == {"100"}
        assert set(re.findall(r"(\d+)W /", after)) == {"222"}
        assert "1024MiB /" in before
        assert "Processes are not shown here" in text
        assert not re.search(f"secret|sleep|{neighbour.pid} +C", text)
    assert b"sleep" not in (node.runtime / "public/snapshot").read_bytes()
