"""A command takes the options that its help shows, uses them, and refuses every other."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from helps import every_command, help_of, misuse
from manual import calls

HOOKS = {("batch", hook) for hook in ("prolog", "epilog", "healthcheck")}
FREE_TEXT = {("job", "start", "--name"), ("nodes", "drain", "--reason"), ("sim", "xid", "--text")}

# Of the options that select or shape, all the commands that take each.
READERS = "list ps watch top topology explain stats run events health diag batch/gres"
CHANGES = "set clear-ecc reset mig/create mig/delete mig/profiles health/clear health/accept"
NODES = "nodes nodes/diff nodes/declare nodes/drain nodes/resume nodes/revoke nodes/remove"
SERVER = "server server/backup server/restore"
WITH_NODE = (
    f"list top health diag diag/history diag/show events audit detach attach {CHANGES} {NODES}"
    " stats usage job/list job/show card ps repair repair/list repair/cancel notify/add"
)
TAKERS = {
    "--gpu": f"{READERS} {CHANGES} audit diag/history job/start job/show job/list repair"
    " repair/cancel",
    "--node": WITH_NODE,
    "--server": f"{WITH_NODE} token/create token/list token/revoke join compat"
    " notify/list notify/test notify/remove repair/breaker",
    "--node-name": f"{READERS} doctor config/check join agent kube {SERVER}",
    "--listen": "doctor config/check agent server",
    "--user": "job/list job/show job/stop",
}


def runnable():
    """Every command but those that only group others."""
    return [
        path
        for path in every_command()
        if not help_of(*path).commands
        or path in ((), ("health",), ("diag",), ("nodes",), ("server",), ("repair",))
    ]


def status_of_misuse(path):
    """Nagios, the caller of `run` and the schedulers read meanings of their own into a 2."""
    return 0 if path in HOOKS else {("health",): 3, ("diag",): 3, ("run",): 125}.get(path, 2)


def check_refusals(node, cases):
    """Each case is a command, its other words, and a pattern for what it has to say."""

    def fault_in(case):
        path, words, pattern = case
        done = node.run(*path, *words, status=None)
        refused = (done.returncode, done.stdout) == (status_of_misuse(path), "")
        return None if refused and re.search(pattern, done.stderr) else (case, done.stderr)

    assert cases
    with ThreadPoolExecutor(4) as pool:
        assert next(filter(None, pool.map(fault_in, cases)), None) is None
    assert not node.runtime.exists()


def test_every_command_refuses_and_names_each_option_that_its_help_lacks(node):
    every = sorted({flag for path in every_command() for flag in help_of(*path).flags})
    cases = []
    for path in runnable():
        foreign = [flag for flag in every if flag not in help_of(*path).flags]
        words = [f"{flag}=1" for flag in foreign]
        named = f"`{' '.join(['gpuward', *path])}` does not take {', '.join(foreign)}, --nonesuch\n"
        cases.append((path, [*words, "--nonesuch", "1"], named))
    check_refusals(node, cases)


def test_no_option_takes_an_empty_value_but_free_text(node):
    cases = []
    for path in runnable():
        for flag, takes_value in help_of(*path).flags.items():
            if not takes_value and flag not in ("-h", "--help", "-f"):
                cases.append((path, [f"{flag}="], f"{flag} takes no value"))
            if takes_value and (*path, flag) not in FREE_TEXT:
                # One parser sees to all of them, so the forms take turns.
                forms = [[flag, ""], [flag, ", "], [f"{flag}=" if flag != "-o" else flag]]
                cases.append((path, forms[len(cases) % 3], f"{flag}: the value is missing"))
        if help_of(*path).positionals and path != ("sim", "exec"):
            cases.append((path, [""], "the value is empty"))
    check_refusals(node, cases)


def test_every_commands_help_has_examples_that_use_only_its_own_flags():
    for path in every_command():
        examples = help_of(*path).examples
        assert examples, path
        for example in examples:
            program, *words = calls(example)[0]
            assert (program, *words[: len(path)]) == ("gpuward", *path)
            assert misuse(words) is None, example


@pytest.mark.parametrize("flag", TAKERS)
def test_only_the_commands_that_use_an_option_show_it(flag):
    takers = {"/".join(p) for p in runnable() if p and p[0] != "sim" and flag in help_of(*p).flags}
    assert takers == set(TAKERS[flag].split())


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("--gpu 0 detach", "--gpu"),
        ("--json agent", "--json"),
        ("--json sim clear", "--json"),
        ("sim clear --simulate h100", "--simulate"),
        ("nodes --state down remove all", "--state"),
        ("nodes declare --file nodes --node n2", "--node"),
        ("list --node n2 --simulate h100", "--simulate"),
        ("reset --gpu 0 --node n2 --runtime-dir /run/other", "--runtime-dir"),
        ("reset --gpu 0 --state-dir /var/other", "--state-dir"),
        ("reset --gpu 0 --server localhost", "--server"),
        ("reset --gpu 0 --ca-file ca.pem", "--ca-file"),
        ("repair --gpu 0 --dry-run --no-wait", "--no-wait"),
        ("repair --remedy reboot cancel --gpu 0", "--remedy"),
        ("top --node all --interval 1s", "--interval"),
        ("explain --markdown --gpu 0", "--gpu"),
        ("explain --markdown power", "--markdown"),
        ("watch --json --format table", "--format"),
        ("watch --csv --format json", "--format"),
        ("config check a.yaml --config b.yaml", "--config"),
        ("compat --nvml --no-nvml true", "--nvml"),
        ("token create --role viewer --reusable", "--reusable"),
        ("job start --name --gpu 0", "--name"),
        ("job start --gpu= 0", "--gpu"),
        ("agent --stop --simulate h100", "--simulate"),
        ("agent --status --follow-config", "--follow-config"),
        ("agent --stop=false", "--stop"),
        ("kube --status --dra", "--dra"),
        ("server --new-admin-token --listen :1", "--listen"),
        ("server --listen :1 backup file", "--listen"),
        ("server restore file --yes --dry-run", "--dry-run"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(node, line, flag):
    assert flag in node.run(*line.split(), status=2).stderr.splitlines()[0]


def test_a_refusal_repeats_no_password(node):
    url = "postgresql://gpuward:hunter2@localhost/fleet"
    for words in ([url], ["--databse", url], [f"--databse={url}"], [f"--database{url}"]):
        assert "hunter2" not in node.run("server", *words, status=2).stderr


def test_a_narrowing_option_never_leaves_a_command_wide(fleet):
    server = fleet.add_server()
    server.run("nodes", "declare", "n[1-2],n7", "--gpus", "2")
    for line, flag in (("all --node n2", "--node"), ("n7 --gpu 0", "--gpu")):
        assert flag in server.run("nodes", "remove", *line.split(), status=2).stderr
    assert "--hosts" in server.run("token", "create", "--role=join", "--hosts=,", status=2).stderr
    assert list(server.nodes()) == ["n1", "n2", "n7"]
    server.run("--node", "n2", "nodes", "remove")
    assert list(server.nodes()) == ["n1", "n7"]


def test_free_text_may_be_empty_and_a_positional_may_be_a_commands_name(node):
    node.start("h100")
    job = node.json("job", "start", "--name=", "list", "--gpu", "1")
    assert (job["id"], [gpu["index"] for gpu in job["gpus"]]) == ("list", [1])
    assert node.json("job", "start", "--name=--gpu", "--gpu=2")["name"] == "--gpu"
