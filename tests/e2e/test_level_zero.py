"""The stand-in Sysman driver, through real loaders: Debian's, and conda-forge's where installed."""

import pytest
from harness import GIB, PEERS, until

RECENT = PEERS / "lib"
needs_recent = pytest.mark.skipif(not RECENT.is_dir(), reason="no recent Level Zero loader")


def start(node, version="1.5"):
    scenario = node.sim("show", "max").replace("level_zero: 1.5", f"level_zero: {version}")
    node.start(node.scenario(scenario.replace("load: 0.6..1", "load: 0.5")))
    return node.gpu_when(0, lambda gpu: "level_zero_init" in gpu["attributes"])


@pytest.mark.parametrize(
    ("libraries", "driver", "way"),
    [
        ("", "1.4", "zeInit"),
        pytest.param(RECENT, "1.5", "zesInit", marks=needs_recent),
        pytest.param(RECENT, "1.4", "zeInit", marks=needs_recent),
    ],
)
def test_sysman_adds_what_only_it_has(node, libraries, driver, way):
    node.env["LD_LIBRARY_PATH"] = str(libraries)
    attributes = start(node, driver)["attributes"]
    assert (attributes["level_zero_init"], attributes["gfx_firmware_version"]) == (
        way,
        "SIM1_1.2345",
    )

    counts = {"resets": 2, "driver_errors": 3, "cache_corrected_errors": 4, "pcie_replays": 5}
    counts |= {"non_compute_uncorrected_errors": 6, "degraded_links": 1}
    node.sim("set", "--gpu", "1", *(f"{key}={count}" for key, count in counts.items()))
    rates = {"dram_active_ratio": 0.3, "link_tx_bytes_per_second": 20 * GIB}
    rates |= {"pcie_rx_bytes_per_second": 3 * GIB}
    expected = counts | rates | {"ecc_enabled": 1, "active_links": 6, "cache_uncorrected_errors": 0}
    gpu = node.gpu_when(
        1, lambda g: {k: g["metrics"].get(k) for k in expected} == pytest.approx(expected, rel=0.01)
    )
    assert [tile["metrics"]["temperature_celsius"] for tile in gpu["tiles"]] == [54, 50]
    assert gpu["metrics"]["temperature_celsius"] == 54
    assert node.gpus()[0]["metrics"]["resets"] == 0
    assert node.api("/v1/topology")["gpus"][0]["peers"][0]["links"] == 6
    assert "XL6" in node.run("topology").stdout


@pytest.mark.parametrize(
    ("library", "reason", "why"),
    [("libabsent.so", "not_supported", "needs Level Zero"), ("off", "disabled", "is off")],
)
def test_without_it_the_rest_is_read_and_explain_says_what_is_missing(node, library, reason, why):
    node.start("max", "--level-zero-library", library)
    gpu = node.gpu_when(0, lambda gpu: "power_watts" in gpu["metrics"])
    assert (gpu["health"], gpu["missing"]["resets"]) == ("ok", reason)
    assert why in node.explain("resets")["why"]


def test_a_refused_or_failed_call_is_no_number(node):
    start(node)
    node.sim("set", "resets=not_permitted", "dram_active_ratio=error")
    expected = {"cache_corrected_errors": "not_permitted", "memory_read_bytes": "error"}
    node.gpu_when(0, lambda gpu: expected.items() <= gpu["missing"].items())


def test_its_verdicts_on_memory_and_links_are_the_gpus_health(node):
    start(node)
    node.sim("set", "--gpu", "0", "failed_links=2")
    node.sim("set", "--gpu", "1", "memory_health_code=3")
    linked, worn = node.gpus_when_health_is("warning", "failed")
    assert (linked["reasons"][0]["code"], linked["metrics"]["active_links"]) == ("link_failed", 4)
    assert worn["reasons"][0]["code"] == "memory_failed"


def test_it_is_not_loaded_while_that_would_wake_a_gpu(node):
    scenario = node.scenario("""
every_gpu: {kernel_driver: i915, values: {level_zero: 1.5, resets: 0}}
gpus: [{}, {values: {autosuspend_seconds: 0}}]
""")
    node.start(scenario)
    assert node.gpus()[0]["missing"]["resets"] == "suspended"
    assert node.simulated(1)["wakes"] == 0
    node.sim("set", "load=1")
    until(lambda: all("resets" in gpu["metrics"] for gpu in node.gpus()))


def test_the_old_way_is_not_tried_beside_an_xe_card_that_may_sleep(node):
    values = "{level_zero: 1.4, resets: 0, load: 1, autosuspend_seconds: 1}"
    node.start(node.scenario(f"gpus: [{{kernel_driver: xe, values: {values}}}]"))
    until(lambda: "zesInit" in node.explain("resets")["why"])
