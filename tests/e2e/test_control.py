"""Changes to GPUs through a node's own agent."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from fleet import each
from harness import NOBODY, PATIENCE, ROOT, children_of, holds, needs_captures, needs_root, until
from trees import fill, unpack

NODE = """
driver_version: 590.48.01
every_gpu:
  values:
    memory_total_bytes: 80GiB
    power_limit_watts: 400
    core_clock_hertz: 1980MHz
    max_core_clock_hertz: 1980MHz
    persistence_enabled: 1
    partitioning_enabled: 0
    ecc_enabled: 1
    ecc_corrected_volatile_errors: 3
    ecc_corrected_aggregate_errors: 7
    ecc_uncorrected_volatile_errors: 0
    ecc_uncorrected_aggregate_errors: 0
gpus: [{}, {}, {processes: [{}]}]
"""


@pytest.fixture
def agent(node):
    # With rounds an hour apart, whatever shows a change has had to ask for it.
    node.start_lasting(NODE, interval="1h")
    return node


def outcomes(receipt):
    return [(c["index"], c["before"], c["after"], c["outcome"]) for c in receipt["changes"]]


def audit(node, *flags):
    return node.json("audit", *flags)["commands"]


def writes(node):
    return {name: n for name, n in node.calls().items() if "Set" in name and "Event" not in name}


@pytest.mark.parametrize(
    ("flags", "key", "before", "after"),
    [
        (["--compute-mode", "Exclusive-Process"], "compute_mode", "default", "exclusive_process"),
        (["--power-limit", "0.25 kW"], "power_limit_watts", 400, 250),
        (["--clocks", "0.9-1.2GHz"], "core_clock_hertz", 1980e6, 1200e6),
        (["--persistence", "disabled"], "persistence_enabled", 1, 0),
        (["--mig", "on"], "partitioning_enabled", 0, 1),
    ],
)
def test_a_setting_reaches_exactly_the_gpu_named(agent, flags, key, before, after):
    assert agent.json("set", "--gpu", "1", *flags)["outcome"] == "done"
    assert each(agent, key) == [before, after, before]


def test_default_gives_the_limit_and_the_clocks_back(agent):
    agent.run("set", "--gpu", "0", "--power-limit", "200", "--clocks", "1000")
    receipt = agent.json("set", "--gpu", "0", "--power-limit", "default", "--clocks", "default")
    assert outcomes(receipt) == [(0, "200W", "400W", "done"), (0, None, None, "done")]
    assert each(agent, "core_clock_hertz")[0] == 1980e6


def test_each_kind_of_ecc_count_is_cleared_alone(agent):
    agent.run("clear-ecc", "--gpu", "1", "--volatile")
    agent.run("clear-ecc", "--gpu", "2", "--aggregate")
    assert each(agent, "ecc_corrected_volatile_errors") == [3, 0, 3]
    assert each(agent, "ecc_corrected_aggregate_errors") == [7, 7, 0]


@pytest.mark.parametrize(
    ("flags", "status", "code", "words"),
    [
        (["--gpu=9", "--power-limit=1"], 1, "unknown_gpu", "9"),
        (["--gpu=1-3", "--power-limit=300"], 1, "unknown_gpu", "past the last"),
        (["--power-limit=300"], 1, "unknown_gpu", "no GPU is named"),
        (["--gpu=0"], 2, "no_action", "no action"),
        (["--gpu=0", "--compute-mode=3"], 2, "out_of_range", "exclusive_process"),
        (["--gpu=0", "--clocks=1500-900"], 2, "out_of_range", "rising range"),
        (["--gpu=0", "--power-limit=300MHz"], 2, "out_of_range", "300W"),
        (["--gpu=all", "--power-limit=401", "--ecc=off"], 2, "out_of_range", "100 to 400 W"),
        (["--gpu=0", "--compute-mode=exclusive_thread"], 1, "not_supported", "exclusive_process"),
        (["--gpu=0", "--compute-mode=prohibited", "--mig=on"], 1, "not_supported", "with MIG on"),
        (["--gpu=all", "--ecc=off", "--persistence=off"], 1, "not_supported", "driver 590.48.01"),
        (["--gpu=all", "--power-limit=300", "--ecc=off"], 1, "gpu_in_use", "--force"),
    ],
)
def test_a_refusal_changes_nothing_and_is_recorded(agent, flags, status, code, words):
    agent.sim("set", "--gpu", "1", "persistence_enabled=not_supported")
    done = agent.run("set", *flags, "--json", status=status)
    assert (json.loads(done.stdout)["code"], words in done.stderr) == (code, True), done.stderr
    assert writes(agent) == {}
    assert [(entry["outcome"], entry["code"]) for entry in audit(agent)] == [("refused", code)]


def test_a_dry_run_shows_the_plan_and_changes_nothing(agent):
    receipt = agent.json("set", "--gpu=0-1", "--power-limit=300", "--ecc=on", "--dry-run")
    assert [(c["wanted"], c["outcome"]) for c in receipt["changes"]] == 2 * [
        ("300W", "planned"),
        ("on", "unchanged"),
    ]
    assert writes(agent) == {}


def test_a_process_that_no_round_has_seen_is_in_the_way_unless_forced(agent):
    agent.sim("add-process", "--gpu", "0")
    command = ["set", "--gpu=0", "--compute-mode=prohibited"]
    assert agent.json(*command, status=1)["code"] == "gpu_in_use"
    assert agent.json(*command, "--force")["outcome"] == "done"
    assert agent.json(*command)["outcome"] == "unchanged"


@pytest.mark.parametrize(
    ("fault", "outcome", "second"),
    [("error", "partial", "failed"), ("crash", "unknown", "unknown")],
)
def test_each_gpus_outcome_is_reported_and_readings_go_on(agent, fault, outcome, second):
    agent.sim("fault", fault, "--gpu=1", "--call=nvmlDeviceSetPowerManagementLimit")
    receipt = agent.json("set", "--gpu=all", "--power-limit=300", status=1)
    assert [c["outcome"] for c in receipt["changes"]] == ["done", second, "done"]
    assert receipt["outcome"] == audit(agent)[0]["outcome"] == outcome
    assert each(agent, "health") == ["ok"] * 3
    until(lambda: len(children_of(agent.agent.pid)) == 1)


def test_ecc_is_pending_until_a_reset_which_also_ends_a_fatal_fault(agent):
    assert outcomes(agent.json("set", "--gpu=1", "--ecc=off")) == [(1, "on", "on", "pending")]
    assert agent.json("set", "--gpu=1", "--ecc=off")["outcome"] == "pending"
    assert writes(agent) == {"nvmlDeviceSetEccMode": 1}
    agent.sim("xid", "48", "--gpu=1")
    until(lambda: each(agent, "health")[1] == "failed")
    assert outcomes(agent.json("reset", "--gpu=1")) == [(1, "failed", "ok", "done")]
    assert each(agent, "ecc_enabled") == [1, 0, 1]
    assert "ECC is off" in agent.run("clear-ecc", "--gpu=1", "--volatile", status=1).stderr
    assert each(agent, "health") == ["ok"] * 3


def test_a_reset_that_the_tool_refuses_leaves_the_agent_attached(agent):
    assert agent.json("reset", "--gpu=2", status=1)["code"] == "gpu_in_use"
    assert "in use by another" in agent.json("reset", "--gpu=2", "--force", status=1)["message"]
    assert each(agent, "health") == ["ok"] * 3


def test_what_the_driver_forgets_of_other_gpus_during_a_reset_is_set_again(agent):
    agent.run(
        "set", "--gpu=1", "--persistence=off", "--power-limit=250", "--compute-mode=prohibited"
    )
    tool = agent.dir / "sim/lib/nvidia-smi"
    real = agent.dir / "nvidia-smi"
    real.symlink_to(tool.resolve())
    tool.unlink()
    tool.write_text(f'#!/bin/sh\n{real} "$@" && {agent.program} sim reset --gpu=1\n')
    tool.chmod(0o755)
    restored = [(1, "400W", "250W", "done"), (1, "default", "prohibited", "done")]
    assert outcomes(agent.json("reset", "--gpu=0"))[1:] == restored
    assert each(agent, "power_limit_watts") == [400, 250, 400]
    assert each(agent, "compute_mode") == ["default", "prohibited", "default"]


def test_detach_lets_go_of_the_driver_until_attach(agent):
    assert agent.json("sim", "status")["nvml_held"]
    agent.run("detach")
    assert not agent.json("sim", "status")["nvml_held"]
    assert children_of(agent.agent.pid) == []
    assert each(agent, "allocation") == ["unavailable"] * 3
    assert agent.codes() == ["detached"]
    assert "gpuward attach" in agent.run("set", "--gpu=0", "--power-limit=300", status=1).stderr
    uuids = each(agent, "uuid")
    agent.sim("order", "2,0,1")
    agent.run("attach")
    until(lambda: each(agent, "uuid") == [uuids[2], *uuids[:2]])
    assert each(agent, "health") == ["ok"] * 3


def test_mig_instances_are_made_whole_or_not_at_all_and_deleted_one_by_one(agent):
    def instances():
        return {p["profile"]: p["uuid"] for p in agent.json()["gpus"][0]["partitions"]}

    assert "--mig on" in agent.run("mig", "profiles", status=1).stderr
    agent.run("set", "--gpu=0", "--mig=on")
    assert "1g.10gb, 2g.20gb" in agent.run("mig", "create", "--gpu=0", "9g.1gb", status=2).stderr
    agent.run("mig", "create", "--gpu=0", "4g.40gb", "3g.40gb", "1g.10gb", status=1)
    assert instances() == {}
    agent.run("mig", "create", "--gpu=0", "1g.10gb", "3g.40gb")
    (listed,) = agent.json("mig", "profiles")["changes"]
    assert [profile["free"] for profile in listed["profiles"]] == [3, 1, 0, 0, 0]

    assert "mig delete" in agent.run("set", "--gpu=0", "--mig=off", "--dry-run", status=1).stderr
    agent.sim("add-process", "--gpu=0", "--mig-slot=0")
    made = instances()
    assert agent.json("mig", "delete", "--gpu=0", status=1)["code"] == "gpu_in_use"
    assert agent.json("mig", "delete", "--gpu", made["3g.40gb"], status=1)["code"] == "gpu_in_use"
    assert agent.json("reset", "--gpu", made["1g.10gb"], status=1)["code"] == "unknown_gpu"
    agent.run("mig", "delete", "--gpu", made["1g.10gb"])
    assert list(instances()) == ["3g.40gb"]
    agent.sim("remove-process", "--gpu=0")
    assert outcomes(agent.json("mig", "delete", "--gpu=0")) == [(0, "3g.40gb", "none", "done")]


def test_amd_and_intel_get_what_their_drivers_offer(node):
    node.start_ready("mixed", interval="1h")
    node.run("set", "--gpu=amd:*,intel:*", "--power-limit=188", "--clocks=500-1210")
    assert each(node, "power_limit_watts") == [350, 350, 188, 188, 188, 188]
    clocks = [c["after"] for c in audit(node)[0]["changes"] if c["action"] == "clocks"]
    assert clocks == 2 * ["500-1210MHz"] + 2 * ["500-1200MHz"]
    assert node.json("set", "--gpu=2-5", "--clocks=default")["outcome"] == "done"
    assert "shows 190W" in node.json("set", "--gpu=4", "--power-limit=500", status=1)["message"]
    refused = node.run("set", "--gpu=all", "--compute-mode=prohibited", status=1).stderr
    assert "not supported by the amd driver 6.16.0" in refused
    assert node.json("reset", "--gpu=3,4", "--force")["outcome"] == "done"
    assert each(node, "power_limit_watts") == [350, 350, 188, 236, 190, 188]


def clocks_after(node, gpu, wanted, status=0):
    (change,) = node.json("set", f"--gpu={gpu}", f"--clocks={wanted}", status=status)["changes"]
    return change["after"]


def test_clocks_move_past_their_own_ends_and_a_rounded_range_can_be_set_again(node):
    node.start_ready("mixed", interval="1h")
    for gpu in (3, 4):
        for wanted in ("500-700MHz", "1000-1200MHz", "400MHz"):
            assert clocks_after(node, gpu, wanted) == wanted
    assert [clocks_after(node, 4, "500-1210") for _ in range(2)] == 2 * ["500-1200MHz"]


def test_an_mi300_gets_the_narrowest_range_in_place_of_one_clock(node):
    node.start_ready("mi300x-cpx", interval="1h")
    assert [clocks_after(node, 0, "1400") for _ in range(2)] == 2 * ["1399-1400MHz"]
    assert clocks_after(node, 0, "300") == "300-301MHz"
    assert clocks_after(node, 0, "900-5000", status=1) == "300-301MHz"
    assert clocks_after(node, 0, "default") == "300-2100MHz"


def test_renoirs_table_is_read_though_its_headings_have_no_colon(node, machine):
    table = "OD_SCLK\n0:       200Mhz\n1:      1600Mhz\nOD_RANGE\nSCLK:     200Mhz    1600Mhz"
    machine.add_card(0, "amdgpu", {"pp_od_clk_voltage": table})
    node.start_ready(None)
    assert "200 to 1600 MHz" in node.run("set", "--gpu=0", "--clocks=1700", status=2).stderr


def test_cards_that_xgmi_joins_are_reset_only_together(node):
    node.start_ready("mi300x-cpx", interval="1h")
    node.run("set", "--gpu=0", "--power-limit=600")
    refused = node.run("reset", "--gpu=7", status=1).stderr
    assert all(address in refused for address in each(node, "pci_address")[:7])
    assert each(node, "power_limit_watts")[0] == 600
    assert node.json("reset", "--gpu=all", "--force")["outcome"] == "done"
    assert each(node, "power_limit_watts")[0] == 750


def test_a_probe_that_hangs_times_out_and_has_exited_once_a_detach_is_done(agent):
    agent.sim("fault", "hang-forever", "--gpu=0", "--call=nvmlDeviceSetPowerManagementLimit")
    receipt = agent.json("set", "--gpu=0", "--power-limit=300", "--timeout=2s", status=1)
    assert receipt["code"] == "timed_out"
    assert each(agent, "health") == ["ok"] * 3
    agent.run("detach")
    assert not agent.json("sim", "status")["nvml_held"]
    until(lambda: children_of(agent.agent.pid) == [])


@needs_captures
def test_on_a_captured_card_the_ranges_are_its_own_and_the_files_are_written(node, machine):
    captured = unpack("sysfs.tar.gz", "sysfs/rx6900xt", node.dir) / "card0/device"
    names = ["pp_od_clk_voltage", *(f.relative_to(captured) for f in captured.glob("hwmon/*/*"))]
    files = {n: (captured / n).read_bytes() for n in names if (captured / n).is_file()}
    device = machine.add_card(0, "amdgpu", files)
    node.start_ready(None)
    assert "0 to 332 W" in node.run("set", "--gpu=0", "--power-limit=333", status=2).stderr
    assert "500 to 3000 MHz" in node.run("set", "--gpu=0", "--clocks=400", status=2).stderr
    fill(device, {"hwmon/hwmon5/power1_cap": 200_000_000})
    node.run("set", "--gpu=0", "--power-limit=default")
    assert (device / "hwmon/hwmon5/power1_cap").read_text() == "289000000\n"


def test_the_tcp_port_changes_nothing_and_a_change_needs_a_real_agent(agent):
    response = agent.get("/v1/commands?gpu=0&power_limit=300", "POST")
    assert (response.status, json.loads(response.body)["code"]) == (403, "read_only")
    assert writes(agent) == {}
    agent.stop()
    assert "needs one" in agent.run("set", "--gpu=0", "--power-limit=300", status=1).stderr


@needs_root
def test_others_may_change_gpus_only_if_they_are_in_the_group(node):
    node.let_anybody_run()
    node.config.write_text("control: {group: 4321}")
    node.start_lasting(NODE)
    command = ["set", "--gpu=9", "--power-limit=300"]
    assert node.json(*command, status=1, **NOBODY)["code"] == "not_permitted"
    node.run("set", "--gpu=0", "--power-limit=300", **NOBODY | {"extra_groups": [7, 4321]})
    node.run("set", "--gpu=1", "--power-limit=300", **NOBODY | {"group": 4321})
    assert [(entry["who"], entry["outcome"]) for entry in audit(node)] == [
        ("user:nobody", outcome) for outcome in ("refused", "done", "done")
    ]


def test_a_command_that_the_agent_died_in_is_unknown_and_is_not_run_again(agent):
    agent.sim("fault", "hang", "--gpu=0", "--call=nvmlDeviceSetPowerManagementLimit")
    command = [agent.program, "set", "--gpu=0", "--power-limit=300"]
    caller = agent.spawn(command, stderr=subprocess.PIPE, text=True)
    until(lambda: writes(agent))
    probes = children_of(agent.agent.pid)
    agent.kill()
    assert "the outcome is unknown" in caller.communicate(timeout=PATIENCE)[1]
    until(lambda: not any(os.path.exists(f"/proc/{pid}/fd/3") for pid in probes))
    agent.sim("clear")
    agent.restart()
    (entry,) = audit(agent)
    assert (entry["outcome"], outcomes(entry)) == ("unknown", [(0, "400W", None, "unknown")])
    assert each(agent, "power_limit_watts")[0] == 400


def test_what_cannot_be_journalled_is_not_done(node):
    journal = node.write("state/audit-simulated.db", "not a database" * 100)
    node.start_lasting(NODE)
    assert node.json("set", "--gpu=0", "--power-limit=300", status=1)["code"] == "not_recorded"
    assert (writes(node), journal.read_text()) == ({}, "not a database" * 100)


def test_a_journal_of_version_1_opens_whole(node):
    (node.dir / "state").mkdir()
    shutil.copy(ROOT / "tests/samples/audit-v1.db", node.dir / "state/audit-simulated.db")
    node.start_lasting(NODE)
    assert holds(audit(node), json.loads((ROOT / "tests/samples/audit-v1.json").read_text()))


def test_what_a_user_typed_stays_text_in_the_log(agent):
    agent.run("set", "--gpu=\x1b[2J", "--ecc=\x1b]0;x\x07", status=1)
    assert "\x1b" not in agent.run("audit").stdout + agent.log.read_text()


DESIRED = """
control:
  settings:
    - {gpus: all, power_limit: 300W, compute_mode: exclusive_process}
    - {gpus: 1, power_limit: 250W}
"""


def test_desired_settings_wait_for_a_gpu_in_use_and_return_after_a_reset_or_a_reload(node):
    node.config.write_text(DESIRED)
    node.start_lasting(NODE)
    wanted = [300, 250, 300]
    until(lambda: each(node, "power_limit_watts") == wanted and node.codes(2))
    assert "waits until the GPU is free" in node.gpus()[2]["reasons"][0]["message"]
    until(lambda: each(node, "compute_mode") == [*2 * ["exclusive_process"], "default"])
    node.sim("remove-process")
    node.gpus_when_health_is("ok", "ok", "ok")
    assert each(node, "compute_mode") == 3 * ["exclusive_process"]

    for reset in (["reset", "--gpu=1"], ["sim", "reset", "--gpu=0"]):
        node.await_rounds(3)
        before = len(audit(node))
        node.run(*reset)
        until(lambda before=before: [e["who"] for e in audit(node)[before:]].count("config") == 2)
        until(lambda: each(node, "power_limit_watts") == wanted)
    node.run("detach")
    node.sim("driver", "not-loaded")
    node.sim("driver", "ok")
    node.run("attach")
    until(lambda: each(node, "power_limit_watts") == wanted)


def test_an_index_in_the_settings_stays_with_its_card(node):
    node.config.write_text("control: {settings: [{gpus: 0, power_limit: 300W}]}")
    node.start_lasting(NODE)
    until(lambda: each(node, "power_limit_watts") == [300, 400, 400])
    node.stop()
    node.sim("order", "1,2,0")
    node.sim("reset", "--gpu=0")
    node.restart()
    until(lambda: each(node, "power_limit_watts") == [400, 400, 300])


def test_a_compute_mode_is_applied_once_mig_is_off(node):
    node.start_lasting(NODE)
    node.run("set", "--gpu=0", "--mig=on")
    node.reload("control: {settings: [{gpus: 0, mig: off, compute_mode: exclusive_process}]}")
    until(lambda: each(node, "compute_mode")[0] == "exclusive_process")


def test_settings_for_no_gpu_and_an_unknown_group_are_warned_of(node):
    node.config.write_text("control: {group: no-such-group, settings: [{gpus: 12, ecc: on}]}")
    checked = node.json("config", "check", "--simulate=h100")
    assert checked["settings"]["control_settings"] == ["ecc=on on 12"]
    no_gpu, no_group = checked["warnings"]
    assert ('"12" matches no GPU' in no_gpu, "no-such-group" in no_group) == (True, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["set", "--gpu=0", "--powerlimit", "300"], "the nearest is --power-limit"),
        (["set", "--gpu=0", "--power-limit=300", "--server=127.0.0.1:1"], "--node"),
        (["mig", "list"], "one of create, delete, profiles"),
        (["token", "create", "ada"], "gpuward token create --help"),
    ],
)
def test_a_slip_on_the_command_line_is_named(node, words, said):
    assert said in node.run(*words, status=2).stderr


def test_drift_is_reported_and_left_alone(node):
    node.config.write_text("control: {settings: [{gpus: 0, power_limit: 300W, ecc: off}]}")
    node.start_lasting(NODE)

    def drift():
        return "".join(reason["message"] for reason in node.gpus()[0]["reasons"])

    until(lambda: drift() == "ecc should be off but is on: the change waits for a reset")
    node.run("set", "--gpu=0", "--power-limit=350")
    until(lambda: "power_limit should be 300W but is 350W" in drift())
    node.agent.send_signal(signal.SIGHUP)
    node.await_rounds(3)
    assert [entry["who"] for entry in audit(node)].count("config") == 2
    assert each(node, "power_limit_watts") == [350, 400, 400]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{gpus: all, power_limit: lots}", "config.yaml:1: power_limit"),
        ("{gpus: all, compute_mode: exclusive_thread}", "exclusive_process"),
        ("{gpus: all, powerlimit: 300}", "power_limit"),
        ("{gpus: all, mig: on, compute_mode: prohibited}", "with MIG on"),
        ("{power_limit: 300}", "needs the key gpus"),
    ],
)
def test_a_bad_setting_in_the_config_is_refused_with_its_place(node, entry, words):
    node.config.write_text(f"control: {{settings: [{entry}]}}")
    assert words in node.run("config", "check", status=2).stderr
