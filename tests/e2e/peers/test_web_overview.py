"""The overview on the server's page, in Chromium, for one fleet with every kind of trouble."""

import collections
import contextlib
import json
import re
from uuid import NAMESPACE_DNS, uuid5

import pytest
from fleet import Fleet
from harness import until
from peers.overview import idle_row, open_overview, seconds_in, table
from schedulers import claim_for_pod, slurm_hook
from selenium.webdriver import Keys

H100, MI300X, RADEON = "NVIDIA H100", "AMD Instinct MI300X", "AMD Radeon RX 7800 XT"
FREE = {"name": H100, "values": {"memory_total_bytes": "80GiB", "utilization_ratio": 0}}
BUSY = FREE | {
    "values": FREE["values"] | {"utilization_ratio": 0.9},
    "processes": [{"name": "train", "memory": "40GiB"}],
}
THREE, EIGHT = [FREE] * 2 + [BUSY], [FREE] * 7 + [BUSY]
IN_MIG_MODE = {
    "name": "NVIDIA A100",
    "pci_id": "10de:20b2",
    "mig": [{"profile": "3g.40gb", "slot": 0}, {"profile": "2g.20gb", "slot": 1}],
    "processes": [{"name": "serve", "memory": "3GiB", "mig_slot": 0}],
}
MIXED = [
    FREE,
    BUSY,
    IN_MIG_MODE,
    BUSY | {"kernel_driver": "amdgpu", "name": "Instinct MI300X", "pci_id": "1002:74a1"},
    FREE | {"kernel_driver": "amdgpu", "name": "Radeon RX 7800 XT", "pci_id": "1002:747e"},
]
HELD = [FREE | {"minor": minor} for minor in range(4)]
HELD[0]["uuid"] = "GPU-11111111-2222-3333-4444-555555555555"
DRAINED_COLOUR, BROKEN_COLOUR = "139,79,208", "217,35,43"


def scenario(name, gpus):
    """Gives the NVIDIA GPUs UUIDs that no other node has."""
    named = [
        gpu
        if "kernel_driver" in gpu
        else {"uuid": f"GPU-{uuid5(NAMESPACE_DNS, f'{name}.{nth}')}"} | gpu
        for nth, gpu in enumerate(gpus)
    ]
    return f"gpus: {json.dumps(named)}"


def add_node_that_slurm_has_drained(fleet, name):
    node = fleet.new_node(name)
    commands = node.write("slurm/sinfo", "#!/bin/sh\necho 'drained|new disks'\n").parent
    node.write("slurm/scontrol", f"#!/bin/sh\necho {name}\n")
    for command in commands.iterdir():
        command.chmod(0o755)
    node.env["PATH"] = f"{commands}:{node.env['PATH']}"
    node.config.write_text("scheduler: slurm")
    node.start_lasting(scenario(name, THREE))
    fleet.join(node)
    fleet.servers[0].await_state(name, "drained")
    return node


def make_trouble(fleet):
    """Returns the server. Each node is named for its trouble."""
    server = fleet.add_server()
    gpus = {"short": EIGHT, "faulty": EIGHT, "mixed": MIXED, "held": HELD}
    gpus |= dict.fromkeys(["fabric", "mending", "resting", "gone", "parked"], THREE)
    nodes = {name: fleet.add_node(name, scenario(name, each)) for name, each in gpus.items()}
    nodes |= {name: add_node_that_slurm_has_drained(fleet, name) for name in ("slurm1", "slurm2")}

    server.run("nodes", "declare", "short", "--gpus", "10")
    server.run("nodes", "declare", "awaited[001-220]", "--gpus", "8")
    nodes["faulty"].sim("xid", "48", "--gpu=0")
    nodes["faulty"].sim("xid", "63", "--gpu=1")
    nodes["faulty"].sim("fault", "lost", "--gpu=2")
    nodes["faulty"].sim("fault", "vanish", "--gpu=6")
    nodes["fabric"].sim("fault", "sxid_20034", "--gpu=0")
    nodes["mending"].sim("xid", "48", "--gpu=2")
    until(lambda: nodes["mending"].json()["gpus"][2]["health"] == "failed")
    nodes["mending"].run("repair", "--gpu=2", "--no-wait", "--skip-breaker")
    slurm_hook(nodes["held"], "prolog", "42", gpus="1,2")
    claim_for_pod(nodes["held"])
    nodes["held"].sim("add-process", "--gpu=3", "--uid=0", "--memory=60GiB")
    server.run("nodes", "drain", "resting,parked", "--reason", "new fan")
    for name in ("gone", "parked", "slurm2"):
        nodes[name].stop()
        server.await_state(name, "down")

    def has_settled():
        known = server.nodes()
        health = collections.Counter(gpu["health"] for gpu in known["faulty"]["gpus"])
        repairs = server.request("GET", "/metrics").text
        return (
            health == {"ok": 4, "warning": 1, "failed": 1, "lost": 2}
            and known["faulty"]["missing_gpus"] == 1
            and known["fabric"]["health"] == "failed"
            and 'repairs{step="awaiting_jobs"} 1' in repairs
            and all(gpu["idle_seconds"] for gpu in known["held"]["gpus"])
        )

    until(has_settled)
    server.members = nodes
    return server


@pytest.fixture(scope="module")
def troubled():
    with contextlib.closing(Fleet()) as fleet:
        yield make_trouble(fleet)


@pytest.fixture
def server(troubled):
    """Renews the pod's claim, which would lapse after five minutes."""
    claim_for_pod(troubled.members["held"])
    return troubled


def tiles(browser):
    """Returns each tile's number and note by its label."""
    lines = (text.split("\n") for text in browser.texts(".tile"))
    return {label: (value.replace(",", ""), *note) for label, value, *note in lines}


def printed_nodes(server):
    """Returns the first line of `gpuward nodes`, and each row's cells by its node."""
    heading, _, *lines = server.run("nodes", env={"COLUMNS": "400"}).stdout.splitlines()
    rows = (re.split(r"\s{2,}", line) for line in lines if not line.startswith("For "))
    return heading, {cells[0]: cells for cells in rows}


def search(browser, text):
    """Returns the rows of the nodes that the page finds, by their names."""
    browser.find("[type=search]").send_keys(Keys.CONTROL, "a", Keys.NULL, text)
    return node_rows(browser)


def node_rows(browser):
    return {row["Node"].removesuffix("simulated"): row for row in table(browser, "Nodes")}


def without_time(note):
    return re.sub(r", since [^;]+", ", since", note)


def test_the_totals_are_those_of_the_commands(server, browser):
    open_overview(browser, server)
    shown = tiles(browser)
    heading, _ = printed_nodes(server)
    assert heading.startswith("231 nodes: 6 up, 3 down, 2 drained, 220 unknown  1808 GPUs, 15 free")
    assert shown["GPUs"] == ("1808", "on 231 nodes, 3 missing")
    drained = server.nodes("--state=drained")
    assert drained.keys() == {"resting", "parked", "slurm1", "slurm2"}
    assert browser.find(".heat canvas").accessible_name == "A map of 1,808 GPUs"

    summary = server.request("GET", "/v1/summary").json
    assert summary["missing_gpus"] == 3
    assert shown["Nodes not reporting"] == ("223", f"with {summary['unseen_gpus']:,} GPUs")
    allocated = summary["allocation"]["shared"] + summary["allocation"]["exclusive"]
    assert shown["Free"] == ("15", f"{allocated} allocated, 4 drained nodes")
    assert shown["Mean utilization"][0] == f"{summary['metrics']['utilization_ratio']:.0%}"

    connected = ",".join(server.nodes("--state=up,drained"))
    text = server.run("health", "--node", connected, status=2).stdout
    counts = collections.Counter()
    for headline in re.findall(r"(?m)^[A-Z]+: \d+ GPUs on \w+: (.*)", text):
        for amount, health in re.findall(r"(\d+) (\w+)", headline):
            counts[health] += int(amount)
    assert text.count("the node has failed") == 1
    assert counts["lost"] == summary["health"]["lost"] + summary["unreported_gpus"] == 4
    assert shown["Broken GPUs"] == (
        str(counts["failed"] + counts["lost"]),
        f"{counts['warning']} more with a warning, 1 failed node",
    )


def test_each_node_has_the_state_health_counts_and_note_that_the_command_prints(server, browser):
    open_overview(browser, server)
    _, printed = printed_nodes(server)
    shown = node_rows(browser)
    while browser.texts("[aria-label='Pages of Nodes'] a[href]")[-1] == "Next":
        browser.find("[aria-label='Pages of Nodes'] a:last-child").click()
        shown |= node_rows(browser)
    assert shown.keys() == printed.keys()
    for name, (_, state, health, gpus, free, *rest) in printed.items():
        row = {title: text.replace("–", "-") for title, text in shown[name].items()}
        if name == "mixed":
            row |= {key: str(sum(map(int, row[key].split()))) for key in ("GPUs", "Free")}
        assert [row[key] for key in ("State", "Health", "GPUs", "Free")] == [
            state,
            health,
            gpus,
            free,
        ]
        assert without_time(row["Note"]) == without_time("".join(rest[3:]))
    assert (shown["short"]["GPUs"], shown["short"]["Health"]) == ("8/10", "lost")
    assert list(shown)[:11] == [
        *["faulty", "short", "fabric", "mending", "gone", "parked", "slurm2"],
        *["resting", "slurm1", "held", "mixed"],
    ]


def test_broken_has_the_worst_first_with_the_commands_words_and_groups_the_rest(server, browser):
    open_overview(browser, server)
    rows = table(browser, "Broken")
    assert browser.texts("[aria-label='Pages of Broken']")[0].startswith("Rows 1–10 of 11")
    browser.find("[aria-label='Pages of Broken'] a:last-child").click()
    assert browser.driver.current_url.endswith("#/?broken_page=2")
    browser.driver.refresh()
    rows += until(lambda: table(browser, "Broken"))
    assert [(row["Node"], row["GPU"], row["State"]) for row in rows] == [
        ("faulty", "2", "lost"),
        ("faulty", "1 missing", "lost"),
        ("short", "2 missing", "lost"),
        ("fabric", "–", "failed"),
        ("faulty", "0", "failed"),
        ("mending", "2", "failed"),
        ("gone", "all", "down"),
        ("parked", "all", "down, drained"),
        ("slurm2", "all", "down, drained"),
        ("faulty", "1", "warning"),
        ("awaited[001-220]\n220 nodes", "all", "unknown"),
    ]
    assert rows[5]["Why"].endswith("Repair: awaiting jobs")
    health = server.run(
        "health", "--node=faulty,fabric,short", status=2, env={"COLUMNS": "400"}
    ).stdout
    for row in (*rows[:5], rows[9]):
        message, advice = row["Why"].lower().split("\n")
        assert f"{row['State']}  {message}, since" in health.lower()
        assert advice.removesuffix(".") in health.lower().replace("`", "")
    nodes = server.run("nodes", env={"COLUMNS": "400"}).stdout.lower().replace("`", "")
    for row in (*rows[6:9], rows[10]):
        assert f": {row['Why'].lower().splitlines()[1].removesuffix('.')}\n" in nodes

    browser.click("awaited[001-220]")
    browser.sees("on 220 nodes", ".tile")
    assert list(node_rows(browser))[:2] == ["awaited001", "awaited002"]


def test_a_host_list_on_the_page_names_the_same_nodes_to_the_commands(fleet, browser):
    server = fleet.add_server()
    hosts = "gpu[8-11,13],gpu[001-002],login,r1-n[1-2].example,r2-n1.example"
    server.run("nodes", "declare", hosts, "--gpus", "1")
    open_overview(browser, server)
    (row,) = table(browser, "Broken")
    shown, count = row["Node"].split("\n")
    assert (shown, count) == (
        "gpu[8-11,13,001-002],login,r1-n[1-2].example,r2-n1.example",
        "11 nodes",
    )
    assert server.nodes("--node", shown).keys() == server.nodes().keys()


def test_the_search_finds_every_model_and_counts_only_the_gpus_that_it_describes(server, browser):
    open_overview(browser, server)

    def counts(text):
        found = search(browser, text).items()
        return {name: [row[key] for key in ("Model", "GPUs", "Free")] for name, row in found}

    assert counts("mi300x") == {"mixed": [MI300X, "1", "0"]}
    assert counts("AMD") == {"mixed": [f"{MI300X}\n{RADEON}", "1\n1", "0\n1"]}
    assert counts("mixed h100") == {"mixed": [H100, "2", "1"]}
    assert counts("amd free") == {"mixed": [RADEON, "1", "1"]}
    for model in ("h100", "radeon", "a100"):
        search(browser, model)
        free = sum(node["free_gpus"] for node in server.nodes("--model", model).values())
        assert tiles(browser)["Free"][0] == str(free)
    assert search(browser, "free").keys() == server.nodes("--free=1").keys()
    assert counts("idle") == {"held": [H100, "4", "0"]}
    broken = [name for name in search(browser, "broken") if not name.startswith("awaited")]
    assert broken == ["faulty", "short", "fabric", "mending", "gone", "parked", "slurm2"]
    assert counts('"xid 48"') == {"faulty": [H100, "1", "0"], "mending": [H100, "1", "0"]}
    assert counts("radeon broken") == {}
    browser.sees("No node matches")


def test_declared_gpus_that_are_missing_are_in_the_totals_and_on_the_map(server, browser):
    open_overview(browser, server, search="short", colour="health")
    assert tiles(browser)["GPUs"] == ("10", "on 1 node, 2 missing")
    colours = browser.colours(".heat canvas")
    assert sorted(colours.values()) == [colours[BROKEN_COLOUR], 4 * colours[BROKEN_COLOUR]]
    browser.find(".heat canvas").send_keys(Keys.ARROW_RIGHT * 10)
    browser.sees("declared, but the node has never reported it", ".pointed")
    browser.press(Keys.ENTER)
    assert "Utilization" not in browser.sees("has never reported it", ".card")
    browser.find("[aria-label=Processes]")
    assert "cannot be listed" not in browser.texts("main")[0]


def test_a_drain_and_its_reason_show_even_once_the_node_is_down(server, browser):
    open_overview(browser, server, search="drained")
    rows = node_rows(browser)
    reasons = dict.fromkeys(["resting", "parked"], "new fan")
    reasons |= dict.fromkeys(["slurm1", "slurm2"], "drained in Slurm: new disks")
    assert rows.keys() == reasons.keys()
    assert tiles(browser)["Free"][0] == "0"
    for name, reason in reasons.items():
        assert reason in rows[name]["Note"]
        search(browser, name)
        assert reason in browser.find(".node-label").get_attribute("title")
        browser.find(".heat canvas").send_keys(Keys.ARROW_RIGHT)
        assert "unallocated" not in browser.sees(reason, ".pointed")
    search(browser, "down drained")
    assert browser.texts(".node-label") == ["parked\ndown, drained", "slurm2\ndown, drained"]
    assert browser.colours(".heat canvas").keys() == {DRAINED_COLOUR}


def test_idle_gpus_have_the_nodes_own_times_and_holders_as_the_role_allows(server, browser):
    def idle_seconds():
        return [gpu["idle_seconds"] or 0 for gpu in server.nodes()["held"]["gpus"]]

    before = until(lambda: min(times := idle_seconds()) >= 2 and times)
    open_overview(browser, server, server.token("operator"))
    holders = {"pod ml/train": "0", "slurm 42 (ada, physics)": "1-2", "processes (root)": "3"}
    rows = {holder: idle_row(browser, holder) for holder in holders}
    assert {holder: row["GPU"] for holder, row in rows.items()} == holders
    after = idle_seconds()
    for row in rows.values():
        gpu = int(row["GPU"][0])
        assert seconds_in(row["Idle for"]) >= 1
        assert before[gpu] - 2 <= seconds_in(row["Idle for"]) <= after[gpu] + 2
    (process,) = server.members["held"].json("ps")["processes"]
    assert rows["processes (root)"]["Idle for"].startswith(">") == process["idle_is_lower_bound"]

    viewer = server.token("viewer")
    open_overview(browser, server, viewer)
    shown = {row["Holder"] for row in table(browser, "Allocated but idle")}
    assert shown == {"pod ml/train", "slurm 42 (physics)", "processes"}
    assert not re.search("ada|root", server.request("GET", "/v1/map", viewer).text)


def test_links_lead_to_the_holders_job_and_the_repair(server, browser):
    until(lambda: len(server.json("job", "list", "--node=held")["jobs"]) == 2)
    open_overview(browser, server, server.token("viewer"))
    for link, text, selector in (
        ("slurm 42 (physics)", "Job 42", "h2"),
        ("pod ml/train", "Job ml/train", "h2"),
        ("Repair: awaiting jobs", "mending", "[aria-label=Repairs] tr"),
    ):
        browser.click(link)
        browser.sees(text, selector)
        assert re.search(r"\?node=(held|mending)$", browser.driver.current_url)
        browser.driver.back()
    browser.evaluate("location.hash = '#/jobs/ml/train'")
    browser.sees("Job ml/train", "h2")


def test_the_search_and_the_colouring_are_in_the_address_and_names_are_links(server, browser):
    open_overview(browser, server)
    search(browser, "mixed")
    browser.click("Allocation")
    assert browser.driver.current_url.endswith("#/?search=mixed&colour=allocation")
    browser.find(".node-label a").click()
    browser.sees(RADEON, ".card")
    browser.driver.back()
    browser.sees("allocated but idle", ".legend")
    assert list(node_rows(browser)) == ["mixed"]
    assert browser.find("[type=search]").get_attribute("value") == "mixed"

    open_overview(browser, server, colour="purple", page="x", broken_page="99", serch="x")
    browser.sees("colour=purple", ".refusal")
    browser.sees("serch=x. Use one of search, ", ".refusal")
    browser.sees("page=x, which is no page number", ".refusal")
    browser.sees("Rows 11–11 of 11")
