"""The dcgmi front: DCGM's layouts and messages, with gpuward's values."""

import json
import os
import re
import shutil
import subprocess
import time
from datetime import datetime

import pytest
from harness import BUILD, GIB, MIB, NOBODY, PATIENCE, ROOT, needs_root, until

A = "GPU-aaaaaaaa-0000-0000-0000-000000000000"
B = "GPU-bbbbbbbb-0000-0000-0000-000000000001"
TWO = f"""
every_gpu: {{name: NVIDIA H100 80GB HBM3, pci_id: "10de:2330"}}
gpus:
  - uuid: {A}
    values: {{power_watts: 200.25, utilization_ratio: 0.6, temperature_celsius: 41, pcie_replays: 0,
             memory_temperature_celsius: 50, ecc_enabled: 1, ecc_uncorrected_volatile_errors: 0}}
    processes: [{{memory: 2GiB}}]
  - uuid: {B}
    values: {{power_watts: 50, utilization_ratio: 0, temperature_celsius: 33}}
"""
DCGMI = BUILD / "lib/gpuward/compat/dcgmi"


@pytest.fixture(autouse=True)
def own_temporary_directory(node):
    node.env["TMPDIR"] = str(node.dir)


@pytest.fixture
def two(node):
    node.start_lasting(TWO)
    return node


def run(node, command, *more, **options):
    return node.run("compat", "--", "dcgmi", *command.split(), *more, **options)


def dcgmi(node, command, *more, **options):
    return run(node, command, *more, **options).stdout


def rows(table):
    """The two-column rows, without their padding."""
    return [(a.strip(), b.strip()) for a, b in re.findall(r"(?m)^\| (.*) \| (.*) \|$", table)]


def dmon(node, arguments, **options):
    lines = dcgmi(node, f"dmon -c 1 {arguments}", **options).splitlines()[2:]
    return {line[:16].strip(): line[16:].split() for line in lines}


def overall(node, arguments=""):
    return dict(rows(dcgmi(node, f"health -c {arguments}")))["Overall Health"]


def members(node, number, **options):
    return dict(rows(dcgmi(node, f"group -g {number} -i", **options)))["-> Entities"]


def group_file(node):
    if os.geteuid() == 0:
        return node.runtime / "dcgmi/groups.json"
    return node.dir / f"gpuward-dcgmi-{os.geteuid()}/groups.json"


def test_discovery_and_dmon_have_dcgms_layout(two):
    first, second = ("0000" + gpu["pci_address"].upper() for gpu in two.json()["gpus"])
    done = run(two, "discovery -l")
    assert done.stderr == "gpuward: these GPUs are simulated\n"
    assert done.stdout.startswith(f"""\
2 GPUs found (Active).
+--------+----------------------------------------------------------------------+
| GPU ID | Device Information                                                   |
+--------+----------------------------------------------------------------------+
| 0      | Name: NVIDIA H100 80GB HBM3                                          |
|        | PCI Bus ID: {first}                                         |
|        | Device UUID: {A}                |
+--------+----------------------------------------------------------------------+
| 1      | Name: NVIDIA H100 80GB HBM3                                          |
|        | PCI Bus ID: {second}                                         |
|        | Device UUID: {B}                |
+--------+----------------------------------------------------------------------+
0 NvSwitches found.
""")
    assert dcgmi(two, "dmon -e 150,155,203,140 -c 1").splitlines() == [
        "#Entity         TMPTR        POWER             GPUTL             MMTMP             ",
        "ID               C            W                                  C                 ",
        "GPU 0           41           200.250           60                50                ",
        "GPU 1           33           50.000            0                 N/A               ",
    ]
    lines = dcgmi(two, "dmon -e 150 -i 1 -d 1 -c 30").splitlines()
    assert [n for n, line in enumerate(lines) if line.startswith("#")] == [0, 17, 33]
    assert len(lines) == 36
    for entities in ("1", "gpu:1", "{1-3}", B, B[:12], "1,g:1"):
        assert dmon(two, f"-e 54 -i {entities}") == {"GPU 1": [B]}


def test_every_field_is_served_and_mig_rows_follow_their_gpu(node):
    node.start_ready("h100-mig")
    (gpu,) = node.json()["gpus"]
    listed = dcgmi(node, "dmon -l").splitlines()
    assert f"{'gpu_temp':51}{'TMPTR':20}150" in listed
    ids = {line.split()[0]: line.split()[-1] for line in listed[3:]}
    (values,) = dmon(node, "-e " + ",".join(i for i in ids.values() if i != "50")).values()
    found = dict(zip((name for name in ids if name != "name"), values, strict=True))
    assert found["power_management_limit"] == "700.000"
    assert found["memory_clock"] == "2619"
    assert re.fullmatch(r"0\.\d{3}", found["fb_USDP"])
    assert found["fan_speed"] == "N/A"

    found = dmon(node, "-e 250,160 -i */*,0")
    assert list(found) == ["GPU 0", "GPU-I 0", "GPU-I 1", "GPU-I 2", "GPU-I 3"]
    assert list(found.values()) == [
        [str(device["metrics"]["memory_total_bytes"] // MIB), "700.000"]
        for device in (gpu, *gpu["partitions"])
    ]
    uuid = gpu["partitions"][0]["uuid"]
    for entity in ("i:0", "0/2", uuid):
        assert dmon(node, f"-e 252 -i {entity}") == {"GPU-I 0": [str(11 * 1024)]}

    dcgmi(node, "group -c slice -a instance:0")
    assert members(node, 2) == "GPU_I 0"
    dcgmi(node, "stats -g 2 -s a")
    node.await_rounds(2)
    report = dcgmi(node, "stats -v -j a")
    assert re.findall(r"GPU ID: .*\)", report) == [f"GPU ID: 0 ({uuid})"]
    assert dict(rows(report))["Max GPU Memory Used (bytes)"] == str(11 * GIB)


def test_a_prolog_and_an_epilog(two):
    created = dcgmi(two, "group -c allgpus --default")
    assert created == 'Successfully created group "allgpus" with a group ID of 2\n'
    assert dcgmi(two, "stats -g 2 -e") == "Successfully started process watches.\n"
    assert dcgmi(two, "stats -g 2 -s 42") == "Successfully started recording stats for 42.\n"
    assert "This Job Id is in use" in dcgmi(two, "stats -s 42", status=230)
    two.await_rounds(3)
    two.sim("xid", "31", "--gpu", "0")
    until(lambda: two.json("job", "show", "dcgmi-42")["fault_count"] == 1)
    assert dcgmi(two, "stats -x 42") == "Successfully stopped recording stats for 42.\n"

    job = two.json("job", "show", "dcgmi-42")
    start, end = (datetime.fromisoformat(job[key]).timestamp() for key in ("start", "end"))
    summary = dcgmi(two, "stats -j 42")
    seconds = dict(rows(summary))["Total Execution Time (sec)"]
    joules = dict(rows(summary))["Energy Consumed (Joules)"]
    assert float(seconds) == pytest.approx(job["seconds"], abs=0.011)
    assert int(joules) == pytest.approx(job["energy_joules"], abs=0.51)
    expected = f"""\
Successfully retrieved statistics for job: 42.{" "}
+------------------------------------------------------------------------------+
| Summary                                                                      |
+====================================+=========================================+
|-----  Execution Stats  ------------+-----------------------------------------|
| Start Time                         | {time.ctime(start):39} |
| End Time                           | {time.ctime(end):39} |
| Total Execution Time (sec)         | {seconds:39} |
| No. of Processes                   | N/A                                     |
+-----  Performance Stats  ----------+-----------------------------------------+
| Energy Consumed (Joules)           | {joules:39} |
| Power Usage (Watts)                | Avg: 250.25, Max: N/A, Min: N/A         |
| Max GPU Memory Used (bytes)        | 2147483648                              |
| Clocks and PCIe Performance        | Available per GPU in verbose mode       |
+-----  Event Stats  ----------------+-----------------------------------------+
| Single Bit ECC Errors              | N/A                                     |
| Double Bit ECC Errors              | N/A                                     |
| PCIe Replay Warnings               | N/A                                     |
| Critical XID Errors                | 1                                       |
+-----  Slowdown Stats  -------------+-----------------------------------------+
| Due to - Power (%)                 | 0                                       |
|        - Thermal (%)               | 0                                       |
|        - Reliability (%)           | N/A                                     |
|        - Board Limit (%)           | N/A                                     |
|        - Low Utilization (%)       | N/A                                     |
|        - Sync Boost (%)            | N/A                                     |
+-----  Overall Health  -------------+-----------------------------------------+
| Overall Health                     | Healthy                                 |
+------------------------------------+-----------------------------------------+

"""
    assert summary == expected
    busy, idle = (dict(rows(t)) for t in dcgmi(two, "stats -v -j 42").split("GPU ID: ")[1:])
    assert busy["Power Usage (Watts)"] == "Avg: 200.25, Max: 200.25, Min: 200.25"
    assert busy["SM Utilization (%)"] == "Avg: 60, Max: 60, Min: 60"
    assert (busy["Critical XID Errors"], idle["Critical XID Errors"]) == ("1", "0")

    assert dcgmi(two, "stats -r 42") == "Successfully removed job 42.\n"
    assert dcgmi(two, "stats -x 43", status=242) == "Error: Job 43 was not found.\n"
    assert "No data is available" in dcgmi(two, "stats -j 43", status=242)
    two.stop()
    assert dcgmi(two, "group -d 2") == "Successfully removed group 2\n"
    assert dcgmi(two, "group -d 2", status=251) == (
        "Error: Cannot destroy group 2. Return: The Group is not found.\n"
    )


def test_groups_hold_gpus_and_not_numbers(two):
    assert dcgmi(two, "group -c one -a 0").endswith("of 2\nAdd to group operation successful.\n")
    dcgmi(two, "group -g 2 -a 1")
    assert "already in the group" in dcgmi(two, "group -g 2 -a 1", status=255)
    assert dcgmi(two, "group -g 2 -r 0") == "Remove from group operation successful.\n"
    assert dcgmi(two, "group -g 2 -i").splitlines() == [
        "+-------------------+----------------------------------------------------------+",
        "| GROUP INFO                                                                   |",
        "+===================+==========================================================+",
        "| 2                 |                                                          |",
        "| -> Group ID       | 2                                                        |",
        "| -> Group Name     | one                                                      |",
        "| -> Entities       | GPU 1                                                    |",
        "+-------------------+----------------------------------------------------------+",
    ]
    two.stop()
    two.sim("order", "1,0")
    two.restart()
    assert dmon(two, "-e 54 -g 2") == {"GPU 0": [B]}
    dcgmi(two, "stats -g 2 -s a")
    assert [gpu["uuid"] for gpu in two.json("job", "show", "dcgmi-a")["gpus"]] == [B]
    dcgmi(two, "group -c empty")
    assert "is empty" in dcgmi(two, "stats -g 3 -s b", status=221)

    name = '\x1b[31m"é\n: {#'
    said = dcgmi(two, "group -c", name) + dcgmi(two, "group -l")
    said += dcgmi(two, "stats -s", name) + dcgmi(two, "stats -j", name)
    assert "\x1b" not in said
    assert said.count('\\x1b[31m"é\\n: {#') == 4


def test_prologs_that_race_get_a_group_each(two):
    racers = [
        two.spawn([DCGMI, "group", "-c", f"job{n}", "--default"], stdout=subprocess.PIPE, text=True)
        for n in range(20)
    ]
    ids = [racer.communicate(timeout=PATIENCE)[0].split()[9] for racer in racers]
    groups = json.loads(dcgmi(two, "group -l -j"))["body"]["Groups"]["children"]
    assert [groups[i]["children"]["Group Name"]["value"] for i in ids] == [
        f"job{n}" for n in range(20)
    ]
    dcgmi(two, "group -d 21")
    assert dcgmi(two, "group -c next").endswith(" 22\n")


def test_the_first_format_of_the_group_file_is_read_and_a_later_one_is_left_alone(two):
    path = group_file(two)
    path.parent.mkdir(0o700)
    shutil.copy(ROOT / "tests/samples/dcgmi-groups-v1.json", path)
    assert members(two, 5) == "GPU 1"
    on = [name for name, state in rows(dcgmi(two, "health -g 5 -f")) if state == "On"]
    assert on == ["PCIe", "Memory"]
    assert dcgmi(two, "group -c next").endswith(" 8\n")
    path.write_text('{"version": 2}')
    assert "cannot read the groups" in run(two, "group -c next", status=1).stderr
    assert path.read_text() == '{"version": 2}'
    path.parent.chmod(0o777)
    assert "only you can write" in run(two, "group -l", status=1).stderr


@needs_root
def test_each_user_has_groups_of_their_own_and_may_use_the_schedulers_id(two):
    two.let_anybody_run()
    (two.dir / "tmp").mkdir()
    (two.dir / "tmp").chmod(0o1777)
    user = {"env": {"TMPDIR": str(two.dir / "tmp")}, **NOBODY}
    dcgmi(two, "group -c roots -a 0")
    dcgmi(two, "group -d 2", status=251, **user)
    dcgmi(two, "group -c mine -a 1", **user)
    assert (members(two, 2), members(two, 2, **user)) == ("GPU 0", "GPU 1")
    dcgmi(two, "stats -g 2 -s 42", **user)
    dcgmi(two, "stats -x 42", **user)
    third = user | {"user": 65533}
    assert "No data is available" in dcgmi(two, "stats -j 42", status=None, **third)
    dcgmi(two, "stats -s 43")
    assert "another user's" in run(two, "stats -x 43", status=1, **user).stderr


def test_health_reports_what_is_watched_and_every_failure(two):
    assert "watches not enabled" in dcgmi(two, "health -c", status=253)
    assert dcgmi(two, "health -s a") == "Health monitor systems set successfully.\n"
    assert dcgmi(two, "health -c").splitlines() == [
        "+---------------------------+----------------------------------------------------------+",
        "| Health Monitor Report                                                                |",
        "+===========================+==========================================================+",
        "| Overall Health            | Healthy                                                  |",
        "+---------------------------+----------------------------------------------------------+",
    ]
    dcgmi(two, "health -s n")
    assert overall(two) == "N/A"
    assert "not checked on GPU 0: nvlink;" in run(two, "health -c").stderr

    two.sim("xid", "63", "--gpu", "0")
    dcgmi(two, "health -s m")
    until(lambda: overall(two) == "Warning")
    report = dcgmi(two, "health -c")
    assert "|       -> Memory system    | Warning " in report
    assert two.gpus()[0]["reasons"][0]["message"] in " ".join(b for _, b in rows(report))
    dcgmi(two, "health -s p")
    assert overall(two) == "Healthy"

    two.sim("xid", "48", "--gpu", "1")
    until(lambda: overall(two) == "Failure")
    (failed,) = json.loads(dcgmi(two, "health -c -j"))["body"]["GPU"]["children"].items()
    assert (failed[0], failed[1]["value"]) == ("1", "Failure")
    dcgmi(two, "group -c sound -a 0")
    dcgmi(two, "health -g 2 -s p")
    assert overall(two, "-g 2") == "Healthy"
    dcgmi(two, "health --clear")
    assert {state for _, state in rows(dcgmi(two, "health -f"))} == {"Off"}


def test_diag_passes_only_what_has_readings(two):
    report = dcgmi(two, "diag -r 1")
    assert {len(line) for line in report.splitlines()[1:]} == {78}
    assert "|-----  Deployment  --------+-------" in report
    found = rows(report)
    assert dict(found)["Checks"].startswith("passive")
    assert dict(found)["GPU Device IDs Detected"] == "2330, 2330"
    assert dict(found)["nvlink (passive)"] == "Skip"
    memory = found.index(("memory (passive)", "Pass"))
    assert found[memory + 1 : memory + 3] == [("", "GPU0: Pass"), ("", "GPU1: Skip")]

    two.sim("xid", "48", "--gpu", "1")
    until(lambda: run(two, "diag -r 1", status=None).returncode == 226)
    found = dict(rows(dcgmi(two, "diag -r 1", status=226)))
    assert (found["memory (passive)"], found["Warning: GPU1"][:6]) == ("Fail", "Xid 48")
    dcgmi(two, "diag -r 1 -i 0")


def test_each_finding_is_under_its_own_system_and_nothing_unchecked_passes(node):
    node.start_ready("h100")

    def grades(gpu):
        found = rows(dcgmi(node, f"diag -r 1 -i {gpu}", status=None))
        return {name.split()[0]: grade for name, grade in found if name.endswith("(passive)")}

    assert set(grades(0).values()) == {"Pass"}
    faults = {
        "link_down": ("nvlink", "Warn"),
        "fabric_failed": ("nvlink", "Fail"),
        "sram_threshold": ("memory", "Fail"),
        "inforom_corrupt": ("inforom", "Warn"),
        "pcie_fatal": ("pcie", "Fail"),
    }
    for gpu, code in enumerate(faults, 1):
        node.sim("fault", code, "--gpu", str(gpu))
    node.sim("set", "--gpu", "6", "inforom_corrupt=not_supported")
    node.read_everything(7)
    for gpu, (code, (system, grade)) in enumerate(faults.items(), 1):
        until(lambda gpu=gpu, code=code: code in node.codes(gpu))
        assert {s: g for s, g in grades(gpu).items() if g != "Pass"} == {system: grade}
    until(lambda: grades(6)["inforom"] == "Skip")

    node.sim("fault", "sxid_20034", "--gpu", "0")
    node.sim("fault", "port_down", "--gpu", "0")
    until(lambda: (grades(0)["nvswitch"], grades(0)["network"]) == ("Fail", "Warn"))
    dcgmi(node, "health -s x")
    assert "-> ConnectX system" in dcgmi(node, "health -c")


def test_a_gpu_that_has_vanished_fails_its_group(two):
    dcgmi(two, "group -c one -a 1")
    dcgmi(two, "health -g 2 -s t")
    two.stop()
    two.sim("fault", "vanish", "--gpu", "1")
    two.restart()
    assert dcgmi(two, "discovery -l").startswith("1 GPU found (Active).\nNote: Use -a")
    assert ("N/A", "Status: LOST") in rows(dcgmi(two, "discovery -l -a"))
    assert dcgmi(two, "dmon -e 150 -g 2 -c 1").splitlines()[2].split() == [B, "N/A"]
    assert overall(two, "-g 2") == "Failure"
    dcgmi(two, "diag -r 1", status=226)


def test_the_public_directory_is_enough_until_it_goes_stale(two):
    (two.dir / "inside").mkdir()
    (two.dir / "inside/public").symlink_to(two.runtime / "public")
    two.env["GPUWARD_RUNTIME_DIR"] = str(two.dir / "inside")
    assert dmon(two, "-e 150") == {"GPU 0": ["41"], "GPU 1": ["33"]}
    dcgmi(two, "health -s p")
    assert overall(two) == "Healthy"
    assert "needs the agent's socket" in run(two, "stats -s a", status=1).stderr

    two.kill()
    until(lambda: dmon(two, "-e 150") == {"GPU 0": ["N/A"], "GPU 1": ["N/A"]})
    assert overall(two) == "Failure"
    for level in (1, 2):
        assert "Pass" not in dcgmi(two, f"diag -r {level}", status=226)


def test_dmon_outlasts_the_agent_but_nothing_starts_one(two):
    command = [DCGMI, "dmon", "-e", "150", "-i", "0", "-d", "20"]
    with two.spawn(command, stdout=subprocess.PIPE, text=True).stdout as lines:

        def shows(value):
            return until(lambda: next(lines).split() == ["GPU", "0", value])

        shows("41")
        two.stop()
        shows("N/A")
        for command in ("discovery -l", "dmon -e 150", "health -c", "diag -r 1", "stats -s a"):
            done = run(two, command, status=1, env={"GPUWARD_SIMULATE": "geforce"})
            assert (done.stdout, done.stderr[:28]) == ("", "gpuward: no agent is running")
        two.restart()
        shows("41")


def test_the_off_switch_gives_empty_answers(two):
    assert dmon(two, "-e 150 -i 0", env={"GPUWARD_CLIENT_DISABLE": "Off"}) == {"GPU 0": ["41"]}
    # Opening a FIFO that has no writer would never return.
    os.mkfifo(two.dir / "fifo")
    env = two.env | {"GPUWARD_CLIENT_DISABLE": "1", "GPUWARD_CONFIG": str(two.dir / "fifo")}

    def off(command):
        return subprocess.check_output(
            [DCGMI, *command.split()], env=env, text=True, timeout=PATIENCE
        )

    assert off("discovery -l").startswith("0 GPUs found")
    assert len(off("dmon -e 150 -i 0").splitlines()) == 2
    assert rows(off("health -c")) == [("Overall Health", "N/A")]
    assert "Pass" not in off("diag -r 1") + off("diag -r 3")
    for command in ("group -c a -a 0", "stats -g 2 -s a", "stats -x a", "group -d 2"):
        assert off(command).startswith("Successfully")
    assert not re.search(r"\d|Healthy", off("stats -j a"))
    assert off("policy --set 0,0 -x") + off("policy --reg") == (
        "Policy successfully set.\nListening for violations.\n"
    )
    assert rows(off("topo --gpuid 0") + off("nvlink -e -g 0")) == []
    assert not group_file(two).parent.exists()
    assert two.json("job", "list")["jobs"] == []


def test_a_policy_is_stored_for_each_gpu_and_a_listener_reports_its_violations(two):
    assert dcgmi(two, "policy --get").startswith("""\
Policy information
+-----------------------------+------------------------------------------------+
| Policy Information                                                           |
| DCGM_ALL_SUPPORTED_GPUS                                                      |
+=============================+================================================+
| Violation conditions        | None                                           |
| Isolation mode              | Automatic                                      |
| Action on violation         | None                                           |
""")
    dcgmi(two, "group -c first -a 0")
    assert dcgmi(two, "policy -g 2 --set 0,0 -e -p -n -x -M 10 -T 85 -P 650") == (
        "Policy successfully set.\n"
    )
    assert dict(rows(dcgmi(two, "policy --get")))["Violation conditions"] == "****"
    assert "The Group is not found" in dcgmi(two, "policy -g 9 --reg", status=251)
    stored = dcgmi(two, "policy -g 2 --get -v -j").removeprefix("Policy information\n")
    assert json.loads(stored)["header"] == ["Policy Information", "GPU ID: 0"]
    conditions = json.loads(stored)["body"]["Violation conditions"]
    assert conditions["value"] == "Double-bit ECC errors"
    assert conditions["overflow"][2:4] == [
        "Max temperature threshold - 85",
        "Max power threshold - 650",
    ]
    shutil.copy(ROOT / "tests/samples/dcgmi-groups-v1-policies.json", group_file(two))
    assert stored in dcgmi(two, "policy --get -v -j")

    output = two.write("violations", "")
    with output.open("w") as file:
        listener = two.spawn([DCGMI, "policy", "--reg"], stdout=file)
    until(lambda: output.read_text() == "Listening for violations.\n")
    two.sim("xid", "31", "--gpu", "1")
    two.sim("xid", "48", "--gpu", "0")
    two.sim("xid", "45", "--gpu", "0")
    two.sim("set", "temperature_celsius=90")
    for lines in (
        "XID error 48 detected.",
        "XID error 45 detected.",
        "The maximum thermal limit has violated policy manager values.\nTemperature: 90",
    ):
        pattern = rf"Timestamp: \w+ \w+ +\d+ [\d:]+ \d+\n{lines}\n"
        until(lambda pattern=pattern: re.search(pattern, output.read_text()))
    assert "XID error 31" not in output.read_text()
    assert listener.poll() is None
    listener.terminate()
    dcgmi(two, "policy --clear")
    assert dict(rows(dcgmi(two, "policy --get")))["Violation conditions"] == "None"


def test_a_listener_outlasts_the_agent_and_reports_each_xid_once(node):
    node.start_lasting("gpus: [{count: 1}]")
    node.sim("xid", "13", "--gpu", "0")
    node.gpu_when(0, lambda gpu: gpu["metrics"]["last_xid_code"] == 13)
    dcgmi(node, "policy --set 0,0 -epnx")
    output, warnings = node.write("violations", ""), node.write("warnings", "")
    with output.open("w") as out, warnings.open("w") as err:
        listener = node.spawn(
            [DCGMI, "policy", "--host", "localhost", "--reg"], stdout=out, stderr=err
        )

    def xids():
        return re.findall(r"XID error (\d+) detected", output.read_text())

    until(output.read_text)
    node.sim("xid", "31", "--gpu", "0")
    until(xids)
    node.stop()
    until(lambda: "no violation is seen until it is back" in warnings.read_text())
    node.sim("xid", "48", "--gpu", "0")
    node.restart()
    until(lambda: "48" in xids())
    assert xids() == ["31", "48"]
    listener.terminate()


def test_links_that_are_not_read_do_not_pass_for_no_links(node):
    node.config.write_text("collect: {disable: [links]}")
    node.start_ready("h100")
    for command, said in {
        "nvlink -s": "the links of GPU 7 cannot be read",
        "topo --gpuid 0": "the links of GPU 0 cannot be read",
        "nvlink -e -g 1": "the errors of the links of GPU 1 are unknown",
    }.items():
        assert said in node.run("compat", "--", "dcgmi", *command.split()).stderr


def test_nvlink_and_topo_show_each_link_and_each_path(node):
    node.start_ready("h100")
    node.sim("set", "--gpu", "1", "active_links=17", "link_replay_errors=5")
    node.read_everything(1)
    node.gpu_when(1, lambda gpu: gpu["metrics"]["link_replay_errors"] == 5)
    until(lambda: " D " in dcgmi(node, "nvlink -s"))
    lines = dcgmi(node, "nvlink -s").splitlines()
    assert lines[1:6] == [
        "|  NvLink Link Status  |",
        "+----------------------+",
        "GPUs:",
        "    gpuId 0:",
        "        " + " ".join("U" * 18 + "_" * 18),
    ]
    assert sorted(lines[7].split()[:18]) == ["D"] + ["U"] * 17
    assert lines[-1] == "Key: Up=U, Down=D, Disabled=X, Not Supported=_"
    assert rows(dcgmi(node, "nvlink -e -g 0"))[:5] == [
        ("Link 0", ""),
        *((f"-> {kind} Error", "0") for kind in ("CRC FLIT", "CRC Data", "Replay", "Recovery")),
    ]
    links = json.loads(dcgmi(node, "nvlink -e -g 1 -j"))["body"].values()
    assert sum(int(link["children"]["Replay Error"]["value"]) for link in links) == 5
    assert dcgmi(node, "nvlink -e -g 8", status=255).startswith("GPU ID 8 is not valid")

    paths = json.loads(dcgmi(node, "topo --gpuid 0 -j"))["body"]
    assert list(paths) == ["CPU Core Affinity", *(f"To GPU {n}" for n in range(1, 8))]
    assert re.fullmatch(r"0 - \d+(, \d+ - \d+)*", paths["CPU Core Affinity"]["value"])
    assert paths["To GPU 1"]["value"] == "Connected via a single PCIe switch"
    assert paths["To GPU 7"] == {
        "value": "Connected via a CPU-level link",
        "overflow": [f"Connected via eighteen NVLINKs (Links: {', '.join(map(str, range(18)))})"],
    }
    assert rows(dcgmi(node, "topo"))[1:] == [
        ("NUMA Optimal", "False"),
        ("Worst Path", "Connected via a CPU-level link"),
    ]
    dcgmi(node, "group -c pair -a 0,1")
    assert dcgmi(node, "topo -g 2").splitlines()[-3] == f"| NUMA Optimal      | {'True':76} |"
    assert "The Group is not found" in dcgmi(node, "topo -g 3", status=253)
    assert "unable to get topology for GPU 8" in dcgmi(node, "topo --gpuid 8", status=255)


def test_nvlink_5_has_sums_of_errors(node):
    node.start_ready("b200")
    found = dict(rows(dcgmi(node, "nvlink -e -g 0")))
    assert (found["Error Detail"], found["-> Rx Symbol Error"]) == ("", "0")
    assert "Link 0" not in found


def test_what_is_not_supported_names_the_command_that_does_it(two):
    for command, said in {
        "config --set -P 200": "`gpuward set`",
        "topo -g 0 --gpuid 0": "exactly one of",
        "nvlink -e": "--gpuid is required",
        "nvlink -s --show-entity-ids": "`gpuward topology`",
        "policy --set 1,0 -e": "`gpuward repair`",
        "policy --set 0,2 -e": "`gpuward repair`",
        "policy --set 0 -e": "such as 0,0",
        "policy --set 0,0": "needs a condition",
        "policy --set 0,0 -T hot": "whole number",
        "dmon -e 1508 -i gpu_link:0:0": "is not an NVLink",
        "discovery -c": "`gpuward list`",
        "discovery -l --host gpu02": "`gpuward --node NAME`",
        "diag -r 2 --train": "`gpuward diag`",
        "diag -r 5": "takes 1 to 4",
        "diag -r 3 -t 9 -p diagnostic.test_duration=9": "leaves no time",
        "diag -n 2": "takes gpu:N",
        "diag --gpuList 0 -i 0": "exactly one of",
        "health -s me": "`gpuward health --verbose`",
        "stats -p 1": "`gpuward run`",
        "dmon -f 1": "`gpuward watch`",
        "dmon -e 150,9999": 'no field "9999"',
        "dmon -e 150 -i 0,2": '"2" is not a GPU',
        "dmon -e 150 -i nvswitch:0": "is not a GPU",
        "dmon -e 150 -i 0 -g 0": "exactly one of",
        "dmon -e 150 -d 0": "from 1",
        "dmon -e": "needs a value",
        "group --create=": "needs a value",
        "dmon -e 150 extra": 'does not take "extra"',
        "group -c --default": "needs the group's name",
        "group -d 0": "built in",
        "group -d 2 -r 0": "does not go with",
        "": "needs a subsystem",
    }.items():
        done = run(two, command, status=2)
        assert done.stdout == ""
        assert said in done.stderr
    assert "[-e|--field-id IDS]" in dcgmi(two, "dmon --help")
    dcgmi(two, "discovery -l --host localhost:5555")
