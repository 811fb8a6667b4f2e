"""Jobs that people start and stop, and the owners of processes."""

import pytest
from harness import GIB, NOBODY, needs_root, until, value_for
from limits import limit

TWO = """
gpus:
  - {values: {power_watts: 200, utilization_ratio: 0.6, throttle_mask: 0x4},
     processes: [{memory: 2GiB}]}
  - {values: {power_watts: 50, utilization_ratio: 0}}
"""
ID = "ab" * 32
POD = "1f0c2e4a-5b6d-4e7f-8a9b-0c1d2e3f4a5b"


def test_a_job_reports_each_of_its_gpus(node):
    node.start_ready(node.scenario(TWO))
    assert node.run("job", "start", "train", "--name", "First try").stdout == "train\n"
    node.await_rounds(5)
    node.sim("xid", "31", "--gpu", "0")
    until(lambda: node.json("job", "show", "train")["fault_count"] == 1)
    job = node.json("job", "stop", "train")
    busy, idle = job["gpus"]
    seconds = job["seconds"]
    assert (job["state"], job["run"], job["name"], job["gaps"]) == ("stopped", 1, "First try", [])
    assert job["gpu_hours"] == pytest.approx(2 * seconds / 3600, rel=1e-4)
    assert (busy["energy_joules"], idle["energy_joules"]) == pytest.approx(
        (200 * seconds, 50 * seconds), rel=0.1
    )
    assert (busy["idle_ratio"], idle["idle_ratio"]) == (0, 1)
    assert busy["metrics"]["utilization_ratio"]["mean"] == 0.6
    assert busy["metrics"]["memory_used_bytes"]["max"] == 2 * GIB
    assert busy["throttled_seconds"]["power"] == pytest.approx(seconds, rel=0.1)
    assert busy["throttled_seconds"]["thermal"] == idle["throttled_seconds"]["any"] == 0
    assert job["faults"][0]["code"] == "xid_31"
    assert node.api("/v1/jobs?id=train")["jobs"][0].items() <= job.items()
    text = node.run("job", "show", "train").stdout
    assert "2.0 GiB" in text
    assert "GPU 0 was throttled" in text
    assert "Xid 31" in text
    assert node.gpus()[1]["allocation"] == "unallocated"


def test_an_id_can_run_again_but_not_twice_at_once(node):
    node.start_ready(node.scenario(TWO))
    node.run("job", "start", "a", "--gpu", "0")
    assert "already running" in node.run("job", "start", "a", status=1).stderr
    node.run("job", "stop", "a")
    assert 'no job "a" is running' in node.run("job", "stop", "a", status=1).stderr
    assert node.json("job", "start", "a", "--gpu", "1")["run"] == 2
    assert [job["run"] for job in node.json("job", "list")["jobs"]] == [2, 1]
    assert [job["run"] for job in node.json("job", "list", "--gpu", "0")["jobs"]] == [1]
    assert node.json("job", "show", "a", "--run", "1")["gpus"][0]["index"] == 0
    assert "there is no job" in node.run("job", "show", "b", status=1).stderr


def test_a_job_on_a_mig_instance_gets_that_instances_figures(node):
    node.start_ready("h100-mig")
    node.sim("set", "power_watts=350")
    uuid = node.gpus()[0]["partitions"][0]["uuid"]
    node.run("job", "start", "a", "--gpu", uuid)
    node.await_rounds(5)
    job = node.json("job", "stop", "a")
    (instance,) = job["gpus"][0]["partitions"]
    assert (instance["uuid"], instance["profile"]) == (uuid, "3g.40gb")
    assert instance["metrics"]["memory_used_bytes"]["max"] == 11 * GIB
    assert instance["metrics"]["utilization_ratio"]["mean"] > 0
    assert job["energy_joules"] == pytest.approx(150 * job["seconds"], rel=0.1)
    assert job["gpu_hours"] == pytest.approx(3 / 7 * job["seconds"] / 3600, rel=1e-4)
    assert "divided by the partitions' sizes" in node.run("job", "show", "a").stdout


def test_a_lone_mig_instance_has_all_the_energy_but_only_its_own_hours(node):
    node.start_ready(
        node.scenario("gpus: [{mig: [{profile: 1g.10gb}], values: {power_watts: 70}}]")
    )
    node.run("job", "start", "a", "--gpu", node.gpus()[0]["partitions"][0]["uuid"])
    node.await_rounds(5)
    job = node.json("job", "stop", "a")
    assert job["energy_joules"] == pytest.approx(70 * job["seconds"], rel=0.1)
    assert job["gpu_hours"] == pytest.approx(job["seconds"] / 3600 / 7, rel=1e-4)


def test_a_job_outlasts_the_agent_and_its_gap_is_stated(node):
    node.start_lasting(TWO)
    node.run("job", "start", "a")
    node.await_rounds(3)
    before = node.json("job", "show", "a")
    node.stop()
    node.restart()
    node.await_rounds(3)
    job = node.json("job", "stop", "a")
    (gap,) = job["gaps"]
    assert job["start"] == before["start"] < gap["start"] < gap["end"] < job["end"]
    assert job["energy_joules"] > before["energy_joules"]
    assert job["gpus"][0]["coverage_ratio"] < 1
    assert "There is a gap" in node.run("job", "show", "a").stdout


def test_a_reboot_ends_a_job(node):
    node.start_lasting(TWO)
    node.run("job", "start", "a")
    node.kill()
    node.reboot()
    node.restart()
    assert node.json("job", "show", "a")["state"] == "interrupted"


def test_a_name_is_only_text(node):
    node.start_ready(node.scenario(TWO))
    name = "'; DROP TABLE jobs; -- \x1b[31m$(x) &gpu=1 %00 ../é,\n\""
    node.run("job", "start", "--name", name, "--", f"-{name}")
    job = node.run("job", "stop", "--json", "--", f"-{name}")
    assert "\x1b" not in job.stdout + node.run("job", "list").stdout
    (listed,) = node.json("job", "list")["jobs"]
    assert (listed["id"], listed["name"], len(listed["gpus"])) == (f"-{name}", name, 2)
    assert "limit of 256 bytes" in node.run("job", "start", "x" * 257, status=2).stderr


def test_jobs_need_a_real_agent(node):
    node.env["GPUWARD_SIMULATE"] = "geforce"
    node.run()
    assert "no agent is running" in node.run("job", "start", status=1).stderr


def test_the_tcp_port_changes_nothing(node):
    node.start(node.scenario(TWO))
    for route in ("start-job", "stop-job", "clear", "accept", "attend"):
        assert node.get(f"/internal/{route}", method="POST").status == 404


@needs_root
def test_a_user_stops_only_their_own_and_takes_no_schedulers_id(node):
    node.let_anybody_run()
    node.start_ready(node.scenario(TWO))
    node.run("job", "start", "roots")
    assert "another user's" in node.run("job", "stop", "roots", status=1, **NOBODY).stderr
    for taken in ("42", "42_1", "42.server", "slurm:42"):
        assert "a scheduler's job ID" in node.run("job", "start", taken, status=1, **NOBODY).stderr
    for name in ("own", "other"):
        node.run("job", "start", name, **NOBODY)
    assert node.json("job", "stop", "own", **NOBODY)["uid"] == 65534
    node.run("job", "stop", "other")

    node.reload("privacy: own")
    assert [job["id"] for job in node.json("job", "list", **NOBODY)["jobs"]] == ["other", "own"]
    assert node.api("/v1/jobs")["code"] == "not_permitted"


@needs_root
def test_on_a_shared_gpu_the_parts_add_up_and_the_report_says_how(node):
    node.let_anybody_run()
    node.start_ready(node.scenario(TWO))
    for _ in range(2):
        node.sim("add-process", "--gpu", "0", "--uid", "65534", "--memory", "3GiB")
    node.gpu_when(0, lambda gpu: len(gpu["processes"]) == 3)
    node.run("job", "start", "theirs", "--gpu", "0", **NOBODY)
    node.run("job", "start", "roots", "--gpu", "0")
    node.await_rounds(5)
    for name, watts, memory in [("roots", 200 / 3, 2), ("theirs", 400 / 3, 6)]:
        (gpu,) = node.json("job", "stop", name)["gpus"]
        assert (gpu["scope"], gpu["energy_divided_by"]) == ("process", ["utilization"])
        assert gpu["metrics"]["power_watts"]["mean"] == pytest.approx(watts)
        assert gpu["metrics"]["memory_used_bytes"]["max"] == memory * GIB
    assert "divided by the processes' utilization" in node.run("job", "show", "roots").stdout


def test_processes_get_their_owners_and_owners_their_series(node):
    node.config.write_text("metrics: {dialects: [dcgm]}")
    node.write(f"root/var/log/containers/train-0_ml_main-{ID}.log", "")
    node.start(node.scenario("gpus: [{count: 2}]"))
    slurm = "/system.slice/slurmstepd.scope/job_42/step_0/user/task_0"
    for cgroup in (
        slurm,
        f"{slurm}/libpod-payload-{ID}",
        f"/kubepods/pod{POD}/{ID}",
        "/torque/7.head",
        "/",
    ):
        node.sim("add-process", "--gpu", "0", "--cgroup", cgroup, "--uid", "65534")
    gpu = node.gpu_when(0, lambda gpu: len(gpu["processes"]) == 5)
    job = {"kind": "slurm", "id": "42"}
    pod = {
        "kind": "pod",
        "id": POD,
        "namespace": "ml",
        "name": "train-0",
        "container": "main",
        "container_id": ID,
    }
    assert [process["owners"] for process in gpu["processes"]] == [
        [job],
        [job, {"kind": "container", "id": ID}],
        [pod],
        [{"kind": "torque", "id": "7.head"}],
        [],
    ]
    until(lambda: "pod ml/train-0" in node.run().stdout)

    found = node.metrics()
    memory = "gpuward_owner_memory_used_bytes"
    assert value_for(found, memory, owner_kind="slurm", owner_id="42") == 2 * GIB
    assert value_for(found, memory, namespace="ml", pod="train-0", container="main") == GIB
    assert sum(value for _, value in found[memory]) == 5 * GIB
    jobs = [
        (labels["gpu"], labels.get("hpc_job")) for labels, _ in found["DCGM_FI_DEV_POWER_USAGE"]
    ]
    assert jobs == [("0", "42"), ("0", None), ("0", "7.head"), ("1", None)]
    assert value_for(found, "DCGM_FI_DEV_POWER_USAGE", gpu="0", namespace="ml", pod="train-0")
    page = node.get("/metrics").body
    assert b"nobody" not in page
    assert b"5000001" not in page


def test_the_owners_series_are_bounded(node):
    node.start(node.scenario("gpus: [{}]"))
    most = limit("Owners in a GPU's metrics")
    for number in range(most + 2):
        node.sim("add-process", "--cgroup", f"/slurm/uid_0/job_{number}/step_0")
    node.gpu_when(0, lambda gpu: len(gpu["processes"]) == most + 2)
    found = node.metrics()
    assert len(found["gpuward_owner_processes"]) == most + 1
    assert value_for(found, "gpuward_owner_processes", owner_kind="other") == 2


def test_a_pid_that_is_used_again_does_not_keep_its_owner(node):
    node.start_lasting("gpus: [{}]", interval="1h")

    def become(start, job):
        # The start time goes last. A round between the two writes must not see a new process.
        node.write("sim/proc/7/cgroup", f"0::/slurm/uid_0/job_{job}\n")
        node.write("sim/proc/7/stat", f"7 (a) b) S 1 {'0 ' * 17}{start} 0 0")
        node.run("job", "start")  # It brings on a round.
        return node.gpus()[0]["processes"][0]["owners"]

    node.sim("add-process", "--pid", "7", "--name", "a")
    assert become(100, 1) == [{"kind": "slurm", "id": "1"}]
    assert become(200, 2) == [{"kind": "slurm", "id": "2"}]
