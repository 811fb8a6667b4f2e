"""The limits of files and settings, at their values and just past them."""

import contextlib
import json
import math
import os

import pytest
from builds import needs_release_build
from harness import ROOT, Node
from limits import PAGE, check_edge, figures, limit, listed, padded, rows_of
from snapshots import publish, readings


@pytest.fixture(scope="module")
def shared():
    with contextlib.closing(Node()) as made:
        yield made


def refusal(node, *arguments, **options):
    done = node.run(*arguments, status=None, **options)
    assert done.returncode in (0, 2), done.stderr
    return done.returncode and done.stderr


def check(node, text, *flags):
    return refusal(node, "config", "check", "--config", node.write("c.yaml", text), *flags)


def elsewhere(section):
    """It is checked as well, and no agent is started to try its selectors."""
    return f"nodes: [{{name: other, {section}}}]"


def threshold(more):
    return f"health: {{thresholds: [{{metric: power_watts, {more}}}]}}"


def setting(more):
    return elsewhere(f"control: {{settings: [{{gpus: 0, {more}}}]}}")


def resource(more, count=1):
    return elsewhere(f"kube: {{resources: {listed(f'{{gpus: 0, {more}}}', count)}}}")


def of_values(count):
    """The list of nodes takes three, and each entry seven beside its codes."""

    def entry(values):
        return f"{{name: other, health: {{harmless_xids: {listed('1', values - 7)}}}}}"

    copies = (count - 3) // 1000 - 1
    return f"nodes: [&a {entry(1000)}{', *a' * copies}, {entry((count - 3) % 1000)}]"


CONFIGS = [
    ("A text file", lambda n: padded("version: 1", n)),
    pytest.param("Keys and values", of_values, marks=needs_release_build),
    ("Selectors in a list", lambda n: elsewhere(f"devices: {{exclude: {listed('0', n)}}}")),
    ("A selector", lambda n: elsewhere(f"devices: {{exclude: ['{'name:'.ljust(n, 'x')}']}}")),
    ("A GPU's index", lambda n: elsewhere(f"devices: {{exclude: [0-{n}]}}")),
    ("A duration", lambda n: f"health: {{clear_after: {365 * n}d}}"),
    (
        "`health.thresholds`",
        lambda n: threshold("}, {metric: power_watts, ".join(["above: 1"] * n)),
    ),
    ("A threshold's text", lambda n: threshold(f"above: 1, action: {'x' * n}")),
    ("An Xid's code", lambda n: f"health: {{harmless_xids: [{n}]}}"),
    ("`control.settings`", lambda n: setting("}, {gpus: 0, ".join(["ecc: on"] * n))),
    ("Resource entries", lambda n: resource("replicas: 2", n)),
    ("Replicas of a GPU", lambda n: resource(f"replicas: {n}")),
    ("A resource's name", lambda n: resource(f"name: example.com/{'x' * n}")),
]


@pytest.mark.parametrize(("name", "config"), CONFIGS)
def test_the_config(shared, name, config):
    check_edge(limit(name), lambda n: check(shared, config(n)))


@pytest.mark.parametrize(
    ("name", "step", "config", "said"),
    [
        ("`interval`", 0.001, lambda n: f"interval: {n}s", "between 100ms and 1h"),
        ("A power limit", 1, lambda n: setting(f"power_limit: {n}W"), "from 1 to 10000 W"),
        ("A clock", 1, lambda n: setting(f"clocks: {n}MHz"), "from 1 to 10000 MHz"),
    ],
)
def test_its_ranges(shared, name, step, config, said):
    least, most = figures(name)
    assert not any(check(shared, config(n)) for n in (least, most))
    assert all(said in check(shared, config(n)) for n in (least - step, most + step))


def test_a_nodes_name(shared):
    check_edge(limit("A node's name"), lambda n: check(shared, "", "--node-name", "x" * n))


def test_its_amounts(shared):
    least = limit("`history.max_size`")
    assert not check(shared, f"history: {{max_size: {least}}}")
    assert "at least 4MiB" in check(shared, f"history: {{max_size: {least - 1}}}")
    most = limit("A quantity")
    assert not check(shared, threshold(f"above: {most}"))
    assert "limit of 1e+18" in check(shared, threshold(f"above: {math.nextafter(most, math.inf)}"))


@needs_release_build
def test_too_many_values_need_no_aliases(shared):
    most = limit("Keys and values")
    assert f"over {most} values" in check(shared, listed("1", most + 1))


def test_nesting(shared):
    def attempt(levels):
        said = check(shared, f"privacy: {'[' * (levels - 1)}own{']' * (levels - 1)}")
        return "expected one value" not in said and said  # No setting is that deep.

    check_edge(limit("Nested lists and maps"), attempt)


@needs_release_build
def test_the_text_that_aliases_come_to(shared):
    def attempt(size):
        copies, rest = divmod(size, 1 << 16)
        words = f"/p, &a {'x' * (1 << 16)}{', *a' * (copies - 1)}, y{'y' * rest}"
        return check(shared, f"health: {{on_change: [{words}]}}")

    most = limit("Total text in YAML")
    assert not attempt(most - 1024)  # The keys take some.
    assert f"over {most} bytes" in attempt(most)


@needs_release_build
def test_a_counters_file(shared):
    def attempt(count):
        lines = [f"DCGM_FI_{n}, gauge\n" for n in ("DEV_GPU_UTIL", *range(count - 1))]
        return check(shared, "", "--dcgm-counters", shared.write("counters.csv", "".join(lines)))

    check_edge(limit("Fields in a counters file"), attempt)


@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("Resource entries", lambda n: [{}] * n),
        ("Replicas of a GPU", lambda n: [{"replicas": n}]),
        ("NVIDIA's `devices`", lambda n: [{"devices": list(range(n))}]),
        ("NVIDIA's `devices`", lambda n: [{"devices": n}]),
    ],
)
def test_nvidias_file(shared, name, entries):
    def attempt(n):
        resources = [{"name": "nvidia.com/gpu", "replicas": 2} | more for more in entries(n)]
        shared.write(
            "nvidia.yaml", json.dumps({"sharing": {"timeSlicing": {"resources": resources}}})
        )
        return check(shared, "kube: {nvidia_config: nvidia.yaml}")

    check_edge(limit(name), attempt)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("Replicas of a GPU", "deviceSplitCount"),
        ("Volcano's scaling", "deviceMemoryScaling"),
        ("Volcano's scaling", "deviceCoreScaling"),
        ("Volcano's memory factor", "gpuMemoryFactor"),
    ],
)
def test_volcanos_file(shared, name, key):
    def attempt(n):
        flags = ["--volcano-device-config", shared.write("v.yaml", f"nvidia: {{{key}: {n}}}")]
        flags += ["--volcano-node-config", shared.write("next.json", "{}")]
        said = refusal(shared, "kube", "--volcano", *flags)
        return "next.json" not in said and said  # It is read next, and ends the program.

    check_edge(limit(name), attempt)


@pytest.mark.parametrize(
    ("name", "gpu"),
    [
        ("Simulated GPUs", lambda n: f"count: {n}"),
        ("Simulated processes", lambda n: f"processes: {listed('{}', n)}"),
        ("Simulated MIG instances", lambda n: f"mig: {listed('{profile: 1g.10gb}', n)}"),
    ],
)
def test_a_scenario(node, name, gpu):
    check_edge(
        limit(name), lambda n: refusal(node, "sim", "start", node.scenario(f"gpus: [{{{gpu(n)}}}]"))
    )


@needs_release_build
def test_slurms_files(node):
    node.start_ready(node.scenario("gpus: [{minor: 0}]"))
    node.write("slurm/empty.conf", "")
    job = {"ID": "42", "UID": os.geteuid(), "GID": os.getegid(), "USER": "ada", "GPUS": "0"}
    env = {f"SLURM_JOB_{key}": str(value) for key, value in job.items()}
    env |= {"SLURM_CONF": str(node.dir / "slurm/slurm.conf"), "PATH": str(node.dir / "none")}
    ours = "Name=gpu File=/dev/nvidia0\n"

    def prolog(text):
        node.write("slurm/gres.conf", text)
        return node.run("batch", "prolog", env=env).stderr

    cases = [
        ("Files in a Slurm config", lambda n: ours + "include empty.conf\n" * (n - 1)),
        ("A `gres.conf` name or type", lambda n: f"{ours}NodeName={'x' * (n - 2)}[9-10] Name=gpu"),
        ("A `gres.conf` name or type", lambda n: f"{ours}NodeName=[{'0' * n}] Name=gpu"),
        ("A `gres.conf` name or type", lambda n: f"Type={'x' * n} {ours}"),
        ("A Slurm config file", lambda n: padded(ours, n)),
        ("Names in a Slurm list", lambda n: f"{ours}NodeName=x[1-{n}] Name=gpu"),
        ("Names in a Slurm list", lambda n: f"{ours}NodeName=x[2-{n}],y Name=gpu"),
        ("Device files in `gres.conf`", lambda n: f"{ours}Name=gpu MultipleFiles=/x[2-{n}]"),
    ]
    for name, text in cases:
        check_edge(limit(name), lambda n, text=text: prolog(text(n)))
    assert len(node.json("job", "list")["jobs"]) == len(cases)


@needs_release_build
def test_dcgmi(node):
    node.env["TMPDIR"] = str(node.dir)
    node.start_ready(node.scenario("gpus: [{}]"))

    def dcgmi(*arguments):
        done = node.run("compat", "--", "dcgmi", *arguments, status=None)
        return done.returncode and done.stdout + done.stderr

    check_edge(limit("dcgmi's job ID"), lambda n: dcgmi("stats", "-s", "x" * n))
    check_edge(limit("A group's name"), lambda n: dcgmi("group", "-c", "x" * n))
    others = limit("dcgmi's groups") - 1
    groups = [{"id": n, "name": "g", "members": [], "watches": []} for n in range(others)]
    (file,) = node.dir.rglob("groups.json")
    file.write_text(json.dumps({"version": 1, "next_id": others, "groups": groups}))
    assert not dcgmi("group", "-c", "last")
    assert "Max limit reached" in dcgmi("group", "-c", "more")


@needs_release_build
def test_a_snapshot(node):
    def shown():
        return node.run("compat", "--", "nvidia-smi", "-L", status=None).stdout.count("UUID: ")

    def write(count):
        sample = {
            "partitions": [{"uuid": f"MIG-{n}", "readings": readings({})} for n in range(count - 1)]
        }
        publish(node, [{"index": 0, "ordinal": 0, "identity": {"uuid": "GPU-a"}, "sample": sample}])

    most = limit("Devices in a snapshot")
    for count, expected in [(most, most), (most + 1, 0), (1, 1)]:
        write(count)
        assert shown() == expected
    for size, expected in [(limit("A snapshot"), 1), (limit("A snapshot") + 1, 0)]:
        for name in ("snapshot", "public/snapshot"):
            os.truncate(node.runtime / name, size)
        assert shown() == expected


def test_each_row_of_the_page_has_a_test():
    files = [*ROOT.glob("tests/e2e/**/test_*.py"), *ROOT.glob("src/**/*_test.cc")]
    tests = "".join(path.read_text() for path in files)
    assert [name for name in rows_of(PAGE) if f'"{name}"' not in tests] == []
