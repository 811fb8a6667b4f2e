"""No user learns of another's processes or jobs beyond what `privacy` allows."""

import json
import os

import pytest
from harness import NOBODY, needs_root, until
from runs import Run, await_process, slurm_hook

pytestmark = needs_root

THIRD = {"user": 4321, "group": 4321, "extra_groups": []}


@pytest.fixture(autouse=True)
def _programs_that_anybody_can_run(node):
    node.let_anybody_run()


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_epilogs_report_names_no_process_of_another_user(node, form):
    node.config.write_text("privacy: own")
    node.start_lasting("gpus: [{}]")
    work = node.dir / "work"
    work.mkdir()
    os.chown(work, 65534, 65534)
    slurm_hook(node, "prolog", "42", uid=65534)
    own = ["--uid=65534", "--name=mine", "--cgroup=/slurm/uid_65534/job_42"]
    pid = node.sim("add-process", *own)
    await_process(node, pid)
    node.sim("xid", "31", "--pid", pid)
    # The process has gone, so only the kernel's words tell of it.
    node.sim("xid", "13", "--pid", "4999999", "--text", "name=secret")
    until(lambda: len(node.events()) == 2)
    assert "4999999" in node.run("job", "show", "42", *form).stdout
    node.sim("remove-process", "--pid", pid)

    slurm_hook(node, "epilog", "42", "--report-dir", work, *form, uid=65534)
    (path,) = work.iterdir()
    assert path.stat().st_mode & 0o777 == 0o600
    report = path.read_text()
    assert ("Xid 13" in report, "mine" in report) == (True, True)
    assert ("4999999" in report, "secret" in report) == (False, False)


def test_a_run_is_not_charged_with_a_hidden_neighbours_own_fault(node):
    node.config.write_text("privacy: own")
    node.start_lasting("gpus: [{}]")
    neighbour = node.sim("add-process", "--uid=4321")
    run = Run(node, **NOBODY)
    node.sim("add-process", "--pid", run.pid)
    await_process(node, run.pid)
    for code in ("31", "48"):
        node.sim("xid", code, "--pid", neighbour)
    until(lambda: len(node.events()) == 2)
    report = run.report()
    assert [fault["xid"] for fault in report["faults"]] == [48]
    assert neighbour not in json.dumps(report["faults"])


@pytest.mark.parametrize("privacy", ["all", "own"])
def test_each_user_has_their_own_job_ids(node, privacy):
    node.config.write_text(f"privacy: {privacy}")
    node.start_lasting("gpus: [{}]")
    node.run("job", "start", "train", "--name", "first", **NOBODY)
    refusal = node.run("job", "show", "train", status=1, **THIRD)
    assert ("first" in refusal.stdout, "no job" in refusal.stderr) == (False, True)
    stop = node.run("job", "stop", "train", status=1, **THIRD).stderr
    assert ("another user's" in stop) == (privacy == "all")

    assert node.json("job", "start", "train", "--name", "second", **THIRD)["run"] == 1
    for user, name in [(NOBODY, "first"), (THIRD, "second")]:
        assert node.json("job", "show", "train", **user)["name"] == name
    for command in ("show", "stop"):
        assert "--user" in node.run("job", command, "train", status=1).stderr
    others = node.run("job", "show", "train", "--user", "nobody", status=None, **THIRD)
    assert ("first" in others.stdout) == (privacy == "all")

    assert node.json("job", "stop", "train", "--user", "4321")["name"] == "second"
    assert node.json("job", "show", "train", **NOBODY)["state"] == "running"
    assert node.json("job", "start", "train", **THIRD)["run"] == 2


@pytest.mark.parametrize(
    ("option", "config", "shown"),
    [("hidepid=2", "", "own"), ("hidepid=0", "", "all"), ("hidepid=2", "privacy: all", "all")],
)
def test_where_proc_hides_processes_so_does_the_agent(node, option, config, shown):
    node.config.write_text(config)
    mount = f'mount -t proc -o {option} proc /proc && exec "$@"'
    node.start("geforce", wrapper=["unshare", "--mount", "sh", "-c", mount, "sh"])
    assert node.json(**NOBODY)["processes_shown"] == shown


def test_the_audit_log_is_for_those_who_may_change_gpus(node):
    node.config.write_text("control: {group: 4321}")
    node.start_lasting("gpus: [{}]")
    node.run("set", "--gpu=0", "--compute-mode=prohibited")
    for user in ({}, THIRD):
        assert [entry["who"] for entry in node.json("audit", **user)["commands"]] == ["user:root"]
    refusal = node.run("audit", status=1, **NOBODY)
    assert (refusal.stdout, "control.group" in refusal.stderr) == ("", True)
    assert node.get("/v1/audit").status == 403
