"""The hooks under a real Slurm, with the scripts that deploy/slurm ships."""

import contextlib
import subprocess

import pytest
from builds import needs_release_build
from fleet import Server
from harness import PATIENCE, ROOT, needs_root, until
from peers.overview import browser_beside, idle_row, open_overview, seconds_in
from peers.slurm import Slurm
from test_repair import sent, stall_reset, stall_tests

pytestmark = [needs_root, needs_release_build]

# No GPU has the same number twice: by index the minors are 1 2 3 0, and in gres.conf 2 3 0 1.
MINORS = [1, 2, 3, 0]
GRES_ORDER = [2, 3, 0, 1]
NODE = "gpus:\n" + "".join(
    f"  - {{minor: {minor}, values: {{power_watts: {n}00, utilization_ratio: 0.{n}}}}}\n"
    for n, minor in enumerate(MINORS, 1)
)


@pytest.fixture
def start(node):
    with contextlib.ExitStack() as stack:

        def start(scenario, gres=None, options=""):
            node.env["GPUWARD_SIMULATE"] = str(node.scenario(scenario))
            if gres is None:
                gres = node.run("batch", "gres").stdout
                node.run("agent", "--stop")
            return stack.enter_context(contextlib.closing(Slurm(node, gres, options)))

        yield start


def test_two_jobs_at_once_each_get_their_own_gpus_figures(node, start):
    cluster = start(NODE, "".join(f"Name=gpu File=/dev/nvidia{minor}\n" for minor in GRES_ORDER))
    jobs = {}
    for job in [cluster.submit("gpu:1") for _ in range(2)]:
        pid, number, files = cluster.began(job)
        minor = GRES_ORDER[number]
        index = MINORS.index(minor)
        assert len({number, minor, index}) == 3
        if cluster.has_cgroups:
            assert files == [f"/dev/nvidia{minor}"]
        node.sim("add-process", "--gpu", str(index), "--pid", pid, "--memory", f"{10 + index}GiB")
        jobs[job] = index, pid

    for job, (index, _) in jobs.items():
        gpu = until(lambda i=index: (gpu := node.json()["gpus"][i])["processes"] and gpu)
        assert [claim["owner"] for claim in gpu["claims"]] == [{"kind": "slurm", "id": job}]
        if cluster.has_cgroups:
            assert gpu["processes"][0]["owners"] == [{"kind": "slurm", "id": job}]
    for job, (index, pid) in jobs.items():
        node.sim("remove-process", "--pid", pid)
        report = cluster.finish(job)
        assert report.stat().st_uid == 65534
        (row,) = [line.split() for line in report.read_text().splitlines() if line.startswith("  ")]
        assert row[0] == str(index)
        assert f"{index + 1}0% 0% {10 + index}.0 GiB {100 * (index + 1)} W" in " ".join(row)
        shown = node.json("job", "show", job)
        assert (shown["user"], shown["state"]) == ("nobody", "stopped")
        assert shown["energy_joules"] == pytest.approx(
            100 * (index + 1) * shown["seconds"], rel=0.1
        )
    until(lambda: cluster.state() == ("idle", "none"))


def test_a_job_that_never_uses_its_gpu_has_its_name_and_labels(node, start):
    node.env["GPUWARD_PROC_ROOT"] = "/proc"
    cluster = start("gpus: [{minor: 0}]", "Name=gpu File=/dev/nvidia0\n")
    job = cluster.submit("gpu:1", "--job-name=big run", "--account=physics")
    cluster.began(job)
    shown = until(lambda: (shown := node.json("job", "show", job))["name"] and shown)
    wanted = {"name": "big run", "cluster": "test", "account": "physics", "partition": "gpu"}
    assert {key: shown[key] for key in wanted} == wanted
    assert f"slurm job {job} (big run)" in cluster.finish(job).read_text()


def test_the_idle_task_of_an_array_is_warned_and_cancelled_and_other_jobs_stay(node, start):
    node.config.write_text(
        "idle: {enforce: on, warn_after: 1s, end_after: 3s, exempt: {accounts: [physics]}}"
    )
    cluster = start(
        "gpus: [{count: 3, values: {load: 0.9}}]",
        "".join(f"Name=gpu File=/dev/nvidia{minor}\n" for minor in range(3)),
    )
    exempt = cluster.submit("gpu:1", "--account=physics", "--mem=10")
    # The array's last task has the ID of the whole array, and its first task has the next ID.
    array = cluster.submit("gpu:1", "--array=0-1", "--mem=10")
    busy = str(int(array) + 1)
    cluster.began(busy)
    for job in (exempt, array):
        cluster.began(job)
        (gpu,) = node.json("job", "show", job)["gpus"]
        node.sim("set", "load=0", f"--gpu={gpu['index']}")

    until(lambda: f"ran scancel {array}_1" in str(node.json("audit")))
    until(lambda: set(cluster.run("squeue", "-h", "-o", "%A").split()) == {exempt, busy})
    output = (cluster.work / f"slurm-{array}_1.out").read_text()
    assert f"gpuward: slurm job {array} has left its GPU on gpu01 idle" in output
    holders = {entry["orders"][0]["value"] for entry in node.json("audit")["commands"]}
    assert holders == {f"slurm job {array}"}
    for job in (exempt, busy):
        cluster.finish(job)


def test_slurm_numbers_its_gpus_type_by_type(node, start):
    cluster = start(
        NODE,
        "".join(
            f"Name=gpu Type={kind} File=/dev/nvidia{minor}\n" for minor, kind in enumerate("abac")
        ),
    )
    job = cluster.submit("gpu:b:1")
    assert cluster.began(job)[1] == 2, "it is the second line, but comes after both of type a"
    assert [gpu["index"] for gpu in node.json("job", "show", job)["gpus"]] == [MINORS.index(1)]


def test_a_fatal_xid_drains_clearing_resumes_and_an_administrators_drain_stays(node, start):
    cluster = start(NODE)
    node.sim("xid", "31", "--gpu", "1")
    until(node.events)
    cluster.check_health()
    assert cluster.state() == ("idle", "none")

    node.sim("xid", "48", "--gpu", "1")
    until(
        lambda: (
            cluster.state() == ("drained", "gpuward: GPU 1 failed: Xid 48: double-bit ECC error")
        )
    )
    node.run("health", "clear")
    until(lambda: cluster.state() == ("idle", "none"))

    cluster.run("scontrol", "update", "NodeName=node1", "State=DRAIN", "Reason=new fans")
    cluster.check_health()
    node.sim("xid", "48", "--gpu", "1")
    until(lambda: node.json()["gpus"][1]["health"] == "failed")
    cluster.check_health()
    node.run("health", "clear")
    cluster.check_health()
    assert cluster.state() == ("drained", "new fans")


def test_nodes_drain_reaches_slurm_and_never_lifts_an_administrators_drain(node, start):
    node.config.write_text("scheduler: slurm")
    cluster = start(NODE)
    with contextlib.closing(Server()) as server:
        server.wrapper = node.wrapper = ["nsenter", "--net", cluster.enter[-1]]
        server.launch("--report-interval=1s")
        join = ["join", f"--server=127.0.0.1:{server.port}", "--token-file=-"]
        node.run(*join, input=server.token("join"))
        server.await_state("gpu01", "up")
        running = cluster.submit("gpu:1")
        cluster.began(running)

        drain = [server.program, "nodes", "drain", "gpu01", "--reason=new fan", "--wait"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        waiter = server.spawn([*server.wrapper, *drain], **pipes)
        assert "gpu01: waiting for jobs to end\n" in waiter.stderr
        queued = cluster.submit("gpu:1")
        cluster.check_health()
        assert cluster.state() == ("draining", "gpuward: drained by an operator: new fan")
        assert waiter.poll() is None
        cluster.finish(running)
        assert "gpu01: drained in Slurm" in waiter.communicate(timeout=PATIENCE)[0]
        assert cluster.state()[0] == "drained"
        assert cluster.run("squeue", "-h", "-j", queued, "-o", "%T") == "PENDING"

        server.run("nodes", "resume", "gpu01")
        cluster.began(queued)
        cluster.finish(queued)

        def audited():
            entries = [entry for entry in server.audit("gpu01") if entry["who"] == "agent"]
            return sorted(entry["orders"][0]["action"] for entry in entries)

        until(lambda: audited() == ["drain", "resume"])

        cluster.run("scontrol", "update", "NodeName=node1", "State=DRAIN", "Reason=new disks")
        shown = server.await_state("gpu01", "drained")
        assert (shown["reason"], shown["free_gpus"]) == ("drained in Slurm: new disks", 0)
        for verb in ("drain", "resume"):
            until(lambda v=verb: "somebody else" in server.run("nodes", v, "gpu01").stdout)
            assert cluster.state() == ("drained", "new disks")


def test_the_fleets_page_names_the_job_that_holds_gpus_idle(node, start):
    cluster = start("every_gpu: {values: {utilization_ratio: 0}}\ngpus: [{count: 2}]")
    with contextlib.closing(Server()) as server:
        server.wrapper = node.wrapper = ["nsenter", "--net", cluster.enter[-1]]
        server.launch("--report-interval=1s")
        join = ["join", f"--server=127.0.0.1:{server.port}", "--token-file=-"]
        node.run(*join, input=server.token("join"))
        job = cluster.submit("gpu:2", "--account=physics")
        cluster.began(job)
        with browser_beside(server) as browser:
            open_overview(browser, server)
            until(
                lambda: seconds_in(idle_row(browser, f"slurm {job} (nobody, physics)")["Idle for"])
            )
            open_overview(browser, server, server.token("viewer"))
            assert idle_row(browser, f"slurm {job} (physics)")["GPU"] == "0-1"
        cluster.finish(job)


def test_an_agent_that_simulates_nothing_finds_slurmd_and_the_nodes_name(node):
    """No hook is installed, so only the agent can lift the drain."""
    script = f"""set -e
        mount -t tmpfs tmpfs /sys/class; mount -t tmpfs tmpfs /sys/bus  # This hides real GPUs.
        scontrol update NodeName=node1 State=DRAIN Reason='gpuward: drained by an operator'
        setpriv --no-new-privs {node.program} agent --background --listen off >&2
        until [ "$(sinfo -h -o %T)" = idle ]; do sleep 0.1; done
        {node.program} agent --stop
    """
    rig = [ROOT / "tests/e2e/rigs/slurm-up.sh", "run", "--", "sh", "-c", script]
    assert node.spawn(rig, env={"GPUWARD_SYSROOT": "/"}).wait(PATIENCE) == 0


def test_slurm_takes_the_printed_gres_conf_with_mig(node, start):
    mig = "mig: [{profile: 3g.40gb, gpu_instance: 2}, {profile: 1g.10gb, gpu_instance: 9}]"
    cluster = start(f"gpus: [{{minor: 1, {mig}}}, {{minor: 0, name: NVIDIA L4}}]")
    small, whole = cluster.submit("gpu:1g.10gb:1"), cluster.submit("gpu:l4:1")
    files = [cluster.began(job)[2] for job in (small, whole)]
    if cluster.has_cgroups:
        unlisted = {"/dev/nvidia2", "/dev/nvidia3"}  # Those stay open to every job.
        caps = {f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in (219, 220)}
        assert [set(each) - unlisted for each in files] == [
            {"/dev/nvidia1"} | caps,
            {"/dev/nvidia0"},
        ]
    (instance,) = node.json("job", "show", small)["gpus"][0]["partitions"]
    assert instance["profile"] == "1g.10gb"
    assert [gpu["index"] for gpu in node.json("job", "show", whole)["gpus"]] == [1]


def test_a_gpu_that_fails_the_epilogs_test_drains_the_node_until_it_passes(node, start):
    cluster = start("gpus: [{minor: 0}]", "Name=gpu File=/dev/nvidia0\n", options="--diag")
    job = cluster.submit("gpu:1")
    cluster.began(job)
    node.sim("fault", "wrong-arithmetic", "--format=fp32")
    cluster.finish(job)
    until(lambda: cluster.state()[0] == "drained")
    assert "wrong FP32 answers" in cluster.state()[1]
    assert [run["verdict"] for run in node.json("diag", "history")["runs"]] == ["pass", "fail"]

    node.sim("clear")
    cluster.run(node.program, "diag", "--only=fp32")
    cluster.check_health()
    until(lambda: cluster.state() == ("idle", "none"))


def test_a_fatal_xid_under_a_job_leads_to_a_drain_a_reset_a_test_and_a_new_job(node, start):
    def repair():
        return (node.json("repair", "list")["repairs"] or [{}])[0]

    node.config.write_text("scheduler: slurm\nrepair: {automatic: on, test: quick}")
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    cluster = start(
        "gpus: [{minor: 0, values: {energy_joules: 9000000}}]", "Name=gpu File=/dev/nvidia0\n"
    )
    struck = cluster.submit("gpu:1")
    cluster.began(struck)
    node.sim("xid", "48")
    until(lambda: f"slurm job {struck} holds it" in str(repair().get("message")))
    assert cluster.state()[0] == "draining"
    following = cluster.submit("gpu:1")
    cluster.finish(struck)
    cluster.began(following)
    assert (repair()["step"], repair()["remedy"]) == ("repaired", "reset")
    assert "JobState=COMPLETED" in cluster.run("scontrol", "show", "job", struck)
    assert [run["verdict"] for run in node.json("diag", "history")["runs"]] == ["pass"]

    # The agent is killed at each step of the second repair, which must not return the GPU.
    node.sim("fault", "bad-memory")
    has_reset = node.dir / "has-reset"
    stall_tests(node, "50s")
    cluster.run("pkill", "-STOP", "--exact", "slurmctld")
    node.sim("xid", "48")
    until(lambda: repair()["step"] == "draining")
    cluster.kill_agent()
    cluster.run("pkill", "-CONT", "--exact", "slurmctld")
    cluster.start_agent()
    until(lambda: f"slurm job {following} holds it" in str(repair()["message"]))
    cluster.kill_agent()
    cluster.start_agent()
    queued = cluster.submit("gpu:1")
    stall_reset(node, has_reset)
    cluster.finish(following)
    until(has_reset.exists)
    cluster.kill_agent()
    has_reset.unlink()
    cluster.start_agent()
    until(lambda: "is testing" in str(repair()["message"]))
    cluster.kill_agent()
    stall_tests(node, "0s")
    cluster.start_agent()
    until(lambda: repair()["step"] == "failed")
    assert "memory" in repair()["message"]
    assert len(sent(node, "reset")) == 2
    assert cluster.run("squeue", "-h", "-j", queued, "-o", "%T") == "PENDING"
    cluster.check_health()
    until(lambda: cluster.state()[0] == "drained")
    assert node.json()["gpus"][0]["allocation"] == "unavailable"
