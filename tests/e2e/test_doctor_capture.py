"""`gpuward doctor --capture` records a node that the simulator replays."""

import contextlib
import re

import pytest
from harness import Node, until

# The simulator counts these up from its own start.
RUNNING = re.compile(r"energy_joules|busy_seconds|.*_(peak|sent|received|read|written)_bytes")


@pytest.fixture
def replay(node):
    with contextlib.closing(Node()) as other:

        def start():
            node.run("doctor", "--capture", node.dir / "node.yaml", status=None)
            other.start(node.dir / "node.yaml")
            return other

        yield start


def likeness(gpu):
    same = ("index", "vendor", "name", "pci_address", "minor", "health", "compute_mode")
    profiles = {each["uuid"]: (each["profile"], each["gpu_instance"]) for each in gpu["partitions"]}
    return {key: gpu[key] for key in same} | {
        "metrics": sorted(gpu["metrics"]),
        "partitions": list(profiles.values()),
        "processes": [
            (each["memory_used_bytes"], profiles.get(each["partition_uuid"]))
            for each in gpu["processes"]
        ],
    }


def settled(node):
    def look():
        gpus = node.json()["gpus"]
        return all("stale" not in gpu["missing"].values() for gpu in gpus) and gpus

    return until(look)


@pytest.mark.parametrize("name", ["mixed", "a100-mig", "geforce", "unified", "old-driver"])
def test_a_replay_shows_what_the_node_showed(node, replay, name):
    steady = node.run("sim", "show", name).stdout.replace(", period: ", "} # ")
    node.start(node.scenario(steady))
    node.sim("set", "load=0.5")
    node.sim("set", "--gpu", "0", "throttle_mask=0x24", "temperature_celsius=not_permitted")
    settled(node)
    node.await_rounds(3)
    before = settled(node)
    after = settled(replay())
    assert [likeness(gpu) for gpu in after] == [likeness(gpu) for gpu in before]
    assert after[0]["missing"]["temperature_celsius"] == "not_permitted"
    for then, now in zip(before, after, strict=True):
        values = {key: value for key, value in then["metrics"].items() if not RUNNING.match(key)}
        # The simulator's second tile is half as busy as its first.
        for key in values:
            if then["tiles"] and key.endswith("utilization_ratio"):
                values[key] *= 0.75
        assert {key: now["metrics"][key] for key in values} == pytest.approx(values, rel=0.05)


def test_nothing_names_the_node_a_card_or_a_process(node):
    node.start_ready("mixed")
    node.sim("add-process", "--gpu", "0", "--name", "secret-model")
    node.gpu_when(0, lambda gpu: len(gpu["processes"]) == 2)
    private = {"gpu01", "secret-model", str(node.dir)}
    for gpu in node.gpus():
        private |= {gpu["uuid"], *(each["uuid"] for each in gpu["partitions"])}
        private |= {each["name"] for each in gpu["processes"]}
        private |= {value for key, value in gpu["attributes"].items() if key == "serial"}
    assert "0000000000001" in private
    node.run("doctor", "--capture", node.dir / "node.yaml")
    text = (node.dir / "node.yaml").read_text()
    assert [word for word in private if re.search(rf"(?<!\d){re.escape(word)}", text)] == []


def test_faults_and_odd_names_are_replayed(node, replay):
    name = 'A "GPU": #1 \\ [x]'
    node.start_ready(node.scenario(f"gpus: [{{count: 2, name: '{name}'}}]"))
    node.sim("fault", "lost", "--gpu", "1")
    node.gpus_when_health_is("ok", "lost")
    assert replay().gpus_when_health_is("ok", "lost")[0]["name"] == name


def test_a_node_whose_driver_is_broken_is_captured_too(node, replay):
    node.start(node.scenario("{driver: mismatch, gpus: [{}]}"))
    other = replay()
    assert other.api()["drivers"][0]["state"] == "mismatch"


def test_a_file_that_cannot_be_written_is_an_error(node):
    node.start_ready("geforce")
    failed = node.run("doctor", "--capture", node.dir / "no/such.yaml", status=1)
    assert "no/such.yaml" in failed.stderr
