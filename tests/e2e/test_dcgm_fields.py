"""The fields of dcgm-exporter and of `dcgmi dmon`, beyond the exporter's defaults."""

import re

import pytest
from harness import ROOT, Node, until, value_for

STOCK = (ROOT / "tests/e2e/inputs/counters-of-dcgm-exporter.csv").read_text()
# Fields that sites add to those, with their values on the simulated H100. An H100 has no auto
# boost and no power object, and DCGM's vGPU utilizations are not a number.
SITES_NUMBERS = {
    "DCGM_FI_CUDA_DRIVER_VERSION": 13010,
    "DCGM_FI_DEV_AUTOBOOST": None,
    "DCGM_FI_DEV_BAR1_FREE": 131071,
    "DCGM_FI_DEV_BAR1_TOTAL": 131072,
    "DCGM_FI_DEV_BAR1_USED": 1,
    "DCGM_FI_DEV_CC_MODE": 0,
    "DCGM_FI_DEV_CUDA_COMPUTE_CAPABILITY": 9 << 16,
    "DCGM_FI_DEV_GPU_MAX_OP_TEMP": 87,
    "DCGM_FI_DEV_POWER_MGMT_LIMIT_MAX": 700,
    "DCGM_FI_DEV_VGPU_UTILIZATIONS": None,
    "DCGM_FI_DEV_VIRTUAL_MODE": 0,
}
SITES_LABELS = {
    "DCGM_FI_DEV_ECC_INFOROM_VER": "7.16",
    "DCGM_FI_DEV_OEM_INFOROM_VER": "2.1",
    "DCGM_FI_DEV_POWER_INFOROM_VER": None,
    "DCGM_FI_PROCESS_NAME": "gpuward-agent",
}
MIN_POWER = "DCGM_FI_DEV_POWER_MGMT_LIMIT_MIN"
SITES = "".join(f"{name}, gauge\n" for name in (*SITES_NUMBERS, MIN_POWER))
SITES += "".join(f"{name}, label\n" for name in SITES_LABELS)
XID = "DCGM_FI_DEV_XID_ERRORS"
HEALTH = "DCGM_EXP_GPU_HEALTH_STATUS"


@pytest.fixture(scope="module")
def h100():
    node = Node()
    more = "DCGM_FI_DEV_NVLINK_GET_STATE, gauge\nDCGM_FI_DEV_NVLINK_THROUGHPUT_L17, gauge\n"
    node.start("h100", "--dcgm-counters", node.write("counters.csv", STOCK + SITES + more))
    yield node
    node.close()


def with_data(node):
    found = node.metrics()
    return found.keys() | found["DCGM_FI_DEV_GPU_TEMP"][0][0].keys()


def dmon(node, arguments):
    lines = node.run("compat", "--", "dcgmi", "dmon", "-c1", *arguments.split()).stdout.splitlines()
    return {line[:16].strip(): line[16:].split() for line in lines[2:]}


def test_the_exporters_own_fields_have_data_where_a_real_h100_has_it(h100):
    present = set(re.findall(r"(?m)^(\w+), \w+$", STOCK))
    absent = set(re.findall(r"(?m)^(\w+), \w+, absent$", STOCK))
    assert (len(present), len(absent)) == (93, 7)
    until(lambda: present <= with_data(h100))
    assert not absent & with_data(h100)


def test_the_fields_of_sites_files_are_served_in_dcgms_units(h100):
    for text in (STOCK, SITES):
        checked = h100.json("config", "check", "--dcgm-counters", h100.write("one.csv", text))
        assert checked["warnings"] == []
    gpu = h100.gpus()[0]
    expected = SITES_NUMBERS | SITES_LABELS
    expected["DCGM_FI_DEV_INFOROM_IMAGE_VER"] = gpu["attributes"]["inforom_firmware_version"]
    expected[MIN_POWER] = gpu["metrics"]["min_power_limit_watts"]
    until(lambda: {name for name in expected if expected[name] is not None} <= with_data(h100))
    found = h100.metrics()
    numbers = {name: value_for(found, name, gpu="0") for name in expected if name in found}
    shown = numbers | found[XID][0][0]
    assert {name: shown.get(name) for name in expected} == expected
    assert value_for(found, "DCGM_FI_DEV_VGPU_LICENSE_STATUS", gpu="0") == 0
    assert dmon(h100, "-e 58,64,170,84,94 -i 1") == {"GPU 1": [str(0x233010DE), "253", *"311"]}


def test_links_have_fields_and_series_of_their_own(h100):
    until(lambda: "DCGM_FI_DEV_NVLINK_THROUGHPUT_L17" in h100.metrics())
    found = h100.metrics()
    assert value_for(found, "DCGM_FI_DEV_NVLINK_THROUGHPUT_L17", gpu="0") > 0
    assert len(found["DCGM_FI_DEV_NVLINK_GET_STATE"]) == 8 * 18
    uuid = h100.gpus()[2]["uuid"]
    assert value_for(found, "DCGM_FI_DEV_NVLINK_GET_STATE", nvlink="17", gpu_uuid=uuid) == 1
    assert len(found["DCGM_EXP_P2P_STATUS"]) == 8 * 7
    assert value_for(found, "DCGM_EXP_P2P_STATUS", gpu="0", peer_gpu="7", link_status="OK") == 0
    both, sent, received = map(int, dmon(h100, "-e 496,842,896 -i 0")["GPU 0"])
    assert sent > received > 0
    assert both - sent - received in (0, 1)
    assert dmon(h100, "-e 1508,1527,420 -i gpu_link:2:{0-1},2") == {
        "GPU 2": ["N/A", "N/A", "0"],
        "GPU 2 LINK 0": ["1", "0", "0"],
        "GPU 2 LINK 1": ["1", "0", "0"],
    }


def test_a_fatal_xid_shows_until_the_gpu_is_reset(node):
    fields = (XID, HEALTH, "DCGM_EXP_XID_ERRORS_COUNT", "DCGM_EXP_P2P_STATUS")
    counters = node.write("counters.csv", "".join(f"{name}, gauge\n" for name in fields))
    scenario = node.scenario(
        "gpus: [{count: 2, values: {energy_joules: 9000000, power_watts: 50}}]"
    )
    node.start(scenario, "--dcgm-counters", counters)
    node.json()

    def raise_xids(*codes, gpu="0"):
        for code in codes:
            node.sim("xid", code, "--gpu", gpu)
        for code in codes:
            until(lambda code=code: code in counts(gpu))

    def counts(gpu):
        found = node.metrics()["DCGM_EXP_XID_ERRORS_COUNT"]
        return {labels.get("xid"): value for labels, value in found if labels["gpu"] == gpu}

    def shown(gpu="0"):
        return [(a["err_msg"], value) for a, value in node.metrics()[XID] if a["gpu"] == gpu]

    assert (shown(), counts("0")) == ([("No Error", 0)], {None: 0})
    assert value_for(node.metrics(), "DCGM_EXP_P2P_STATUS", gpu="0", peer_gpu="1") == 5
    for codes in (("48", "45"), ("171", "63"), ("13",)):
        raise_xids(*codes)
        assert shown() == [("Double Bit ECC Error", 48)]
    assert counts("0") == dict.fromkeys(("13", "45", "48", "63", "171"), 1)
    assert node.gpus()[0]["metrics"]["last_xid_code"] == 48
    until(lambda: dmon(node, "-e 230") == {"GPU 0": ["48"], "GPU 1": ["0"]})
    found = node.metrics()
    error = {"gpu": "0", "health_error_code": "DCGM_FR_VOLATILE_DBE_DETECTED"}
    assert value_for(found, HEALTH, health_watch="MEM", **error) == 20
    assert value_for(found, HEALTH, health_watch="ALL", **error) == 20
    assert value_for(found, HEALTH, health_watch="DRIVER", gpu="1") == 0

    node.run("reset", "--gpu", "0")
    until(lambda: XID in node.metrics() and shown() == [("No Error", 0)])
    assert node.gpus()[0]["metrics"]["last_xid_code"] == 48
    raise_xids("172")
    assert shown() == [("Uncorrectable SRAM Error", 172)]
    raise_xids("173")
    assert shown() == [("Unknown Error", 173)]

    raise_xids("79", "45", gpu="1")
    node.sim("fault", "lost", "--gpu", "1")
    node.gpu_when(1, lambda gpu: gpu["health"] == "lost" and not gpu["metrics"])
    assert shown("1") == [("GPU has fallen off the bus", 79)]
    error = {"gpu": "1", "health_error_code": "DCGM_FR_FALLEN_OFF_BUS"}
    assert value_for(node.metrics(), HEALTH, health_watch="ALL", **error) == 20
    assert dmon(node, "-e 230 -i 1") == {"GPU 1": ["79"]}


def test_a_fatal_xid_stays_in_sight_across_restarts_of_the_agent(node):
    node.config.write_text("metrics: {dialects: [dcgm]}")
    node.start_lasting("gpus: [{count: 2}]")

    def shown():
        return {labels["gpu"]: value for labels, value in node.metrics()[XID]}

    def clean_ups():
        found = node.metrics().get("gpuward_xid_errors_total", [])
        return sum(value for labels, value in found if labels["xid"] == "45")

    node.sim("xid", "48", "--gpu", "0")
    node.sim("xid", "45", "--gpu", "0")
    until(lambda: clean_ups() == 1)
    node.stop()
    # The next agent finds these two only in the kernel's log.
    node.sim("xid", "95", "--gpu", "1")
    node.sim("xid", "45", "--gpu", "1")
    node.restart()
    until(lambda: clean_ups() == 2)
    assert shown() == {"0": 48, "1": 95}
    node.stop()
    node.restart()
    assert shown() == {"0": 48, "1": 95}
    node.stop()
    node.reboot()
    node.restart()
    assert shown() == {"0": 0, "1": 0}
