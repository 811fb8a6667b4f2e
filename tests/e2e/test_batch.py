"""The hooks, called as the schedulers call them. peers/test_slurm.py has a real Slurm do it."""

import json
import os
import pwd
import shutil
import signal

import pytest
from harness import GIB, needs_root, until, value_for

NODE = """
every_gpu: {values: {power_watts: 100}}
gpus:
  - {minor: 2}
  - {minor: 0}
  - {minor: 1, mig: [{profile: 3g.40gb, gpu_instance: 2}, {profile: 1g.10gb, gpu_instance: 9}]}
"""
USER = pwd.getpwuid(os.geteuid())


@pytest.fixture
def slurm(node):
    node.write("slurm/gres.conf", "Name=gpu File=/dev/nvidia0\nName=gpu File=/dev/nvidia2\n")
    # An installed sinfo would wait a minute for the slurm.conf that these tests lack.
    node.write("bin-of-slurm/sinfo", "#!/bin/sh\nexit 1\n").chmod(0o755)
    (node.dir / "work").mkdir()
    node.start_lasting(NODE)

    def hook(name, *flags, **changes):
        env = {
            "PATH": str(node.dir / "bin-of-slurm"),
            "SLURM_CONF": str(node.dir / "slurm/slurm.conf"),
            "SLURMD_NODENAME": "gpu01",
            "SLURM_JOB_ID": "42",
            "SLURM_JOB_UID": str(USER.pw_uid),
            "SLURM_JOB_GID": str(USER.pw_gid),
            "SLURM_JOB_USER": USER.pw_name,
            "SLURM_JOB_GPUS": "0",
            "SLURM_JOB_WORK_DIR": str(node.dir / "work"),
        }
        return node.run("batch", name, *flags, env=env | changes).stderr

    return hook


def claims(node):
    return [[claim["owner"]["id"] for claim in gpu["claims"]] for gpu in node.gpus()]


def test_the_hooks_claim_the_gpu_that_slurms_number_means(node, slurm):
    assert slurm("prolog") == ""
    assert claims(node) == [[], ["42"], []]
    assert node.gpus()[1]["allocation"] == "shared"
    in_job = {"SLURM_JOB_ID": "42", "CUDA_VISIBLE_DEVICES": "0"}
    until(lambda: node.json()["gpus"][1]["claims"])
    assert [gpu["index"] for gpu in node.json("--gpu", "visible", env=in_job)["gpus"]] == [1]
    assert value_for(node.metrics(), "gpuward_owner_claimed", gpu="1", owner_id="42") == 1
    assert slurm("epilog") == ""
    assert claims(node) == [[], [], []]
    assert "slurm job 42" in (node.dir / "work/gpuward-42-gpu01.txt").read_text()
    assert slurm("epilog") == "", "an epilog can come without a prolog"
    assert slurm("prolog", SLURM_JOB_GPUS="") == ""
    assert len(node.json("job", "list")["jobs"]) == 1


LABELS = {
    "SLURM_CLUSTER_NAME": "hpc",
    "SLURM_JOB_ACCOUNT": "a&b=" + "é" * 200,
    "SLURM_JOB_PARTITION": "gpu",
}


def labels(node, job):
    shown = node.json("job", "show", job)
    return shown["cluster"], shown["account"], shown["partition"]


def test_a_job_has_its_labels_whether_or_not_an_agent_answers_the_prolog(node, slurm):
    assert slurm("prolog", **LABELS) == ""
    node.stop()
    slurm("prolog", SLURM_JOB_ID="43", **LABELS)
    node.restart()
    assert labels(node, "42") == labels(node, "43") == ("hpc", "a&b=" + "é" * 126, "gpu")


def test_a_jobs_process_gives_its_name_and_only_an_account_that_the_prolog_lacked(node, slurm):
    (node.dir / "sim/proc").mkdir(exist_ok=True)
    for job, from_prolog, wanted in [("42", "physics", "physics"), ("43", "", "own")]:
        slurm("prolog", SLURM_JOB_ID=job, SLURM_JOB_ACCOUNT=from_prolog)
        env = {"SLURM_JOB_ID": job, "SLURM_JOB_NAME": "big\x1b run", "SLURM_JOB_ACCOUNT": "own"}
        pid = node.spawn(["sleep", "900"], env=env).pid
        (node.dir / f"sim/proc/{pid}").symlink_to(f"/proc/{pid}")
        until(lambda job=job: node.json("job", "show", job)["name"])
        slurm("epilog", SLURM_JOB_ID=job)
        assert "(big\\x1b run)" in (node.dir / f"work/gpuward-{job}-gpu01.txt").read_text()
        assert labels(node, job)[1] == wanted


def test_a_requeued_job_is_a_new_run(node, slurm):
    for hook in ("prolog", "epilog", "prolog", "prolog", "epilog"):
        slurm(hook)
    runs = [(job["run"], job["state"]) for job in node.json("job", "list")["jobs"]]
    assert runs == [(3, "stopped"), (2, "requeued"), (1, "stopped")]
    assert "run 3" in (node.dir / "work/gpuward-42-gpu01.2.txt").read_text()


def test_its_own_gres_conf_leads_back_to_each_device(node, slurm):
    printed = node.run("batch", "gres").stdout
    lines = [line.partition(" Flags=")[0].split()[2] for line in printed.splitlines()[2:]]
    caps = "MultipleFiles=/dev/nvidia1,/dev/nvidia-caps/nvidia-cap{},/dev/nvidia-caps/nvidia-cap{}"
    assert lines == [
        "File=/dev/nvidia2",
        "File=/dev/nvidia0",
        caps.format(156, 157),
        caps.format(219, 220),
    ]
    node.write("slurm/gres.conf", printed)
    slurm("prolog", SLURM_JOB_GPUS="0,3")
    gpus = node.gpus()
    assert claims(node) == [["42"], [], ["42"]]
    assert gpus[2]["claims"][0]["partition_uuid"] == gpus[2]["partitions"][1]["uuid"]
    assert [p["allocation"] for p in gpus[2]["partitions"]] == ["unallocated", "shared"]


def test_gres_gives_amds_partitions_and_the_cores_of_each_socket(node):
    lines = node.run("batch", "gres", "--simulate", "mixed").stdout.splitlines()[2:]
    assert [line.split("Flags=")[1].split("_")[0] for line in lines] == ["nvidia"] * 2 + [
        "amd"
    ] * 3 + ["intel"] * 2
    assert len({line.split()[2] for line in lines}) == 7
    assert "Type=amd_navi_32_radeon_rx_7800_xt" in {line.split()[1] for line in lines}

    for cpu in range(256):
        folder = f"root/sys/devices/system/cpu/cpu{cpu}/topology"
        node.write(f"{folder}/physical_package_id", str(cpu % 96 // 48))
        node.write(f"{folder}/thread_siblings_list", str(cpu % 96))
    lines = node.run("batch", "gres", "--simulate", "h100").stdout.splitlines()[2:]
    assert [line.split()[3] for line in lines] == ["Cores=0-47"] * 4 + ["Cores=48-95"] * 4


def test_autodetect_uuids_and_a_sluid(node, slurm):
    node.write("slurm/gres.conf", "AutoDetect=nvml\n")
    slurm("prolog", SLURM_JOB_SLUID="s8FXJCEZ0RS600")
    slurm("prolog", SLURM_JOB_ID="43", CUDA_VISIBLE_DEVICES=node.gpus()[1]["uuid"])
    assert claims(node) == [["42"], ["43"], []]
    node.sim(
        "add-process",
        "--gpu",
        "0",
        "--cgroup",
        "/system.slice/slurmstepd.scope/s8FXJCEZ0RS600/step_0",
    )
    (process,) = node.gpu_when(0, lambda gpu: gpu["processes"])["processes"]
    assert process["owners"] == [{"kind": "slurm", "id": "42"}]


def test_two_jobs_on_one_gpu_each_get_their_own(node, slurm):
    for job, memory in [("1", "1GiB"), ("2", "5GiB")]:
        slurm("prolog", SLURM_JOB_ID=job)
        node.sim(
            "add-process", "--gpu", "1", "--memory", memory, "--cgroup", f"/slurm/uid_0/job_{job}"
        )
    node.gpu_when(1, lambda gpu: len(gpu["processes"]) == 2)
    node.await_rounds(2)
    peaks = [
        node.json("job", "show", job)["gpus"][0]["metrics"]["memory_used_bytes"]["max"]
        for job in "12"
    ]
    assert peaks == [GIB, 5 * GIB]


def test_a_process_that_lives_between_two_rounds_is_only_its_own_jobs(node, slurm):
    node.stop()
    node.start_lasting(NODE, interval="1h")
    for job in "12":
        node.sim("add-process", "--gpu", "1", "--cgroup", f"/slurm/uid_0/job_{job}")
        slurm("prolog", SLURM_JOB_ID=job)
    pid = node.sim(
        "add-process", "--gpu", "1", "--memory", "9GiB", "--cgroup", "/slurm/uid_0/job_1"
    )
    node.await_glances(1)
    node.sim("remove-process", "--pid", pid)
    shutil.rmtree(node.dir / "sim/proc" / pid)
    jobs = [node.json("job", "stop", job) for job in "12"]
    assert [job["gpus"][0]["metrics"]["memory_used_bytes"]["max"] for job in jobs] == [
        10 * GIB,
        GIB,
    ]


@pytest.mark.parametrize("cgroups", [["/docker/" + "e" * 64], ["/", "/slurm/uid_0/job_42"]])
def test_a_process_that_is_known_not_to_be_the_jobs_is_never_killed(node, slurm, cgroups):
    slurm("prolog")
    bystander = node.spawn(["sleep", "900"])
    node.sim("add-process", "--gpu", "1", "--pid", str(bystander.pid), "--cgroup", cgroups[0])
    for cgroup in cgroups[1:]:
        pid = node.sim("add-process", "--gpu", "1", "--cgroup", cgroup)
        node.gpu_when(1, lambda gpu: len(gpu["processes"]) == 2)
        node.sim("remove-process", "--pid", pid)
    assert slurm("epilog", "--kill") == ""
    assert bystander.poll() is None


def test_an_epilog_while_the_agent_starts_keeps_the_gap_and_the_faults(node, slurm):
    slurm("prolog")
    node.stop()
    node.sim("xid", "31", "--gpu", "1")
    node.restart()
    assert node.json("job", "show", "42")["fault_count"] == 1
    node.stop()
    node.sim("driver", "hang")
    node.start(node.scenario(NODE), wait=False)
    slurm("epilog", "--timeout", "80s")
    assert len(node.json("job", "show", "42")["gaps"]) == 2


def test_with_a_damaged_database_no_node_is_resumed(node, slurm):
    node.stop()
    node.write("state/simulated.db", "damaged" * 1000)
    node.restart()
    assert "faults may have been forgotten" in slurm("healthcheck")


@pytest.mark.parametrize("kill", [False, True])
def test_a_leftover_is_caught_and_killed_only_if_asked(node, slurm, kill):
    slurm("prolog")
    leftover, bystander = node.spawn(["sleep", "900"]), node.spawn(["sleep", "900"])
    for process, job in [(leftover, 42), (bystander, 43)]:
        node.sim(
            "add-process",
            "--gpu",
            "1",
            "--pid",
            str(process.pid),
            "--cgroup",
            f"/slurm/uid_0/job_{job}",
        )
    said = slurm("epilog", "--timeout", "80s", *["--kill"] * kill)
    assert f"has left PID {leftover.pid} (sleep)" in said
    assert f"Leftover: PID {leftover.pid}" in (node.dir / "work/gpuward-42-gpu01.txt").read_text()
    assert (leftover.poll(), bystander.poll()) == (-signal.SIGKILL if kill else None, None)
    if not kill:
        until(lambda: node.codes(1) == ["leftover_process"])
        node.stop()
        node.restart()
        assert node.codes(1) == ["leftover_process"]
    node.sim("remove-process", "--pid", str(leftover.pid))
    node.gpus_when_health_is("ok", "ok", "ok")


@needs_root
def test_the_report_is_written_as_the_user_and_never_through_a_link(node, slurm):
    nobody = {"SLURM_JOB_UID": "65534", "SLURM_JOB_GID": "65534", "SLURM_JOB_USER": "nobody"}
    work = node.dir / "work"
    slurm("prolog", **nobody)
    assert "Permission denied" in slurm("epilog", **nobody)

    os.chown(work, 65534, 65534)
    (work / "gpuward-42-gpu01.json").symlink_to(work / "target")
    slurm("prolog", **nobody)
    slurm("epilog", "--json", **nobody)
    report = work / "gpuward-42-gpu01.2.json"
    assert not (work / "target").exists()
    assert (report.stat().st_uid, report.stat().st_gid) == (65534, 65534)
    assert json.loads(report.read_text())["user"] == "nobody"


def test_no_fault_of_its_own_fails_a_job(node, slurm):
    assert "cannot tell" in slurm("prolog", SLURM_JOB_GPUS="7")
    assert "gres.conf" in slurm("prolog", SLURM_CONF="/no/such/slurm.conf")
    assert "neither Slurm's" in slurm("prolog", SLURM_JOB_ID="")
    assert "--no-such-flag" in slurm("epilog", "--no-such-flag")
    node.agent.send_signal(signal.SIGSTOP)
    assert "timed out after 1s" in slurm("epilog", "--timeout", "1s")
    node.kill()
    node.config.write_text("this: is broken")
    for hook in ("prolog", "epilog", "healthcheck"):
        assert slurm(hook).startswith("gpuward: ")


def test_a_job_that_ends_while_no_agent_runs_leaves_no_claim(node, slurm):
    slurm("prolog")
    slurm("prolog", SLURM_JOB_ID="43", SLURM_JOB_GPUS="1")
    node.kill()
    slurm("epilog")
    node.restart()
    assert claims(node) == [["43"], [], []]
    job = node.json("job", "show", "42")
    assert (job["state"], len(job["gaps"])) == ("interrupted", 1)
    until(lambda: not list((node.runtime / "ended").iterdir()))


def test_a_job_that_starts_while_no_agent_runs_is_recorded_by_the_next(node, slurm):
    node.stop()
    assert "once an agent is back" in slurm("prolog")
    slurm("prolog", SLURM_JOB_ID="43", SLURM_JOB_GPUS="1")
    slurm("epilog", SLURM_JOB_ID="43", SLURM_JOB_GPUS="1")
    node.restart()
    assert claims(node) == [[], ["42"], []]
    node.await_rounds(3, 1)
    assert slurm("epilog") == ""
    jobs = {job["id"]: job for job in node.json("job", "list")["jobs"]}
    assert (jobs["42"]["state"], jobs["43"]["state"]) == ("stopped", "interrupted")
    (gap,) = jobs["42"]["gaps"]
    assert (gap["start"], gap["cause"]) == (jobs["42"]["start"], "no_agent")
    assert (jobs["42"]["energy_joules"] > 0, jobs["43"]["gpus"][0]["index"]) == (True, 0)
    assert not list((node.runtime / "started").iterdir())


def test_torque_reads_the_jobs_file_under_aux(node):
    node.env |= {"NODE_NAME": "a-gpu7.example.org", "PBS_HOME": str(node.dir / "pbs")}
    node.write("pbs/aux/9.headgpu", "biga-gpu7-gpu0\na-gpu7-gpu1\nb-gpu0\n")
    (node.dir / "pbs/mom_priv").mkdir()
    node.start_lasting(NODE)
    arguments = ["9.head", USER.pw_name, "users", "--kill $(x)", "nodes=1:gpus=1", "batch"]
    node.run("batch", "prolog", *arguments)
    assert claims(node) == [[], ["9.head"], []]
    node.run("batch", "epilog", "--report-dir", node.dir, "--", *arguments)
    assert (
        "torque job 9.head (--kill $(x))" in next(node.dir.glob("gpuward-9.head-*.txt")).read_text()
    )

    assert node.run("batch", "healthcheck").stdout == ""
    node.sim("xid", "79", "--gpu", "0")
    until(
        lambda: node.run("batch", "healthcheck").stdout.startswith(
            "ERROR gpuward: GPU 0 failed: Xid 79"
        )
    )
    node.kill()
    assert node.run("batch", "healthcheck").stdout.startswith("ERROR gpuward: GPU 0 failed")


def test_pbs_pros_cgroups_are_owners_and_belong_to_the_job_that_a_prologue_started(node):
    node.env["PBS_HOME"] = str(node.dir / "pbs")
    node.write("pbs/aux/9.headgpu", "gpu01-gpu1\n")
    node.start_lasting(NODE)
    arguments = ["9.head", USER.pw_name, "users", "x", "nodes=1", "long", "physics"]
    node.run("batch", "prolog", *arguments)
    for cgroup in ("jobid/9.head", "jobs/9.1/1", "jobid/10.head"):
        node.sim("add-process", "--gpu=1", "--memory=1GiB", f"--cgroup=/pbs_jobs.service/{cgroup}")
    processes = node.gpu_when(1, lambda gpu: len(gpu["processes"]) == 3)["processes"]
    owners = sorted("{kind} {id}".format(**process["owners"][0]) for process in processes)
    assert owners == ["pbs 10.head", "torque 9.head", "torque 9.head"]
    until(lambda: "pbs 10.head" in node.run("list").stdout)
    memory = "gpuward_owner_memory_used_bytes"
    assert value_for(node.metrics(), memory, owner_kind="pbs", owner_id="10.head") == GIB
    assert "has left PID" in node.run("batch", "epilog", "--no-report", *arguments).stderr
    (job,) = [job for job in node.json("job", "list")["jobs"] if job["id"] == "9.head"]
    assert job["gpus"][0]["metrics"]["memory_used_bytes"]["max"] == 2 * GIB
    assert labels(node, "9.head")[1:] == ("physics", "long")


def modes(node):
    return [gpu["compute_mode"] for gpu in node.gpus()[:2]]


def test_a_jobs_compute_mode_is_given_back_once_its_last_process_has_gone(node, slurm):
    slurm("prolog", "--compute-mode=exclusive_process")
    until(lambda: modes(node) == ["default", "exclusive_process"])
    pid = node.sim("add-process", "--gpu=1", "--uid=4321")
    node.stop()
    node.restart()
    slurm("epilog", "--no-report")
    node.await_rounds(3, 1)
    assert modes(node) == ["default", "exclusive_process"]
    node.sim("remove-process", "--pid", pid)
    until(lambda: modes(node) == ["default", "default"])
    assert node.json("audit")["commands"][-1]["who"] == "job:42"


def test_a_job_cannot_open_a_gpu_that_an_operator_has_closed(node, slurm):
    node.run("set", "--gpu=1", "--compute-mode=prohibited")
    until(lambda: modes(node) == ["default", "prohibited"])
    slurm("prolog", "--job-chooses-mode", SLURM_JOB_COMMENT="gpu_mode=shared")
    assert len(node.json("audit")["commands"]) == 1


def test_a_job_chooses_its_mode_only_if_allowed_and_never_takes_anothers_gpu(node, slurm):
    wish = {"SLURM_JOB_COMMENT": "urgent gpu_mode=exclusive_process"}
    slurm("prolog", **wish)
    assert "job 42 holds it" in slurm("prolog", "--job-chooses-mode", SLURM_JOB_ID="43", **wish)
    slurm("prolog", "--job-chooses-mode", SLURM_JOB_ID="44", SLURM_JOB_GPUS="1", **wish)
    until(lambda: modes(node) == ["exclusive_process", "default"])
