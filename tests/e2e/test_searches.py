"""The server's searches of the audit log and of diagnostic runs, in both kinds of database."""

import json

import pytest
from harness import until
from test_fleet_views import SOUND
from test_openapi import Description

AUDIT, RUNS = "/v1/audit/search", "/v1/diag/search"


def uuid_of(node, gpu):
    return f"GPU-{node:04}{gpu:04}-2222-3333-4444-555555555555"


def scenario(node, driver="590.48.01"):
    """Two idle GPUs that can be tested, whose UUIDs are made from the node's number."""
    every = {"name": "NVIDIA H100 80GB HBM3", "values": SOUND | {"remapped_uncorrected_rows": 2}}
    gpus = [{"uuid": uuid_of(node, gpu)} for gpu in range(2)]
    return json.dumps({"driver_version": driver, "every_gpu": every, "gpus": gpus})


def search(server, route, **filters):
    """Follows the pages to the end, and returns all of their items."""
    items = []
    while True:
        response = server.request("GET", route, **filters)
        assert response.status == 200, response.text
        items += response.json["groups" if route == AUDIT else "runs"]
        if not response.json["next"]:
            return items
        filters["before"] = response.json["next"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_paging_reaches_each_record_once_and_filters_narrow_them(fleets, database):
    fleet = fleets(database)
    server = fleet.add_server()
    node = fleet.add_node("gpu01", scenario(1))
    passed = node.json("diag", "--only=integer")["id"]
    node.sim("fault", "bad-memory", "--gpu=1")
    failed = node.json("diag", "--only=memory", status=2)["id"]
    server.run("set", "--node=gpu01", "--gpu=1", "--power-limit=500W")
    until(lambda: len(search(server, AUDIT, action="diag_result")) == 2)
    until(lambda: [run["verdict"] for run in search(server, RUNS)] == ["fail", "pass"])
    # Each declaration's entries have one time, and together they take more than one query.
    for rack in "abc":
        server.run("nodes", "declare", f"{rack}[001-700]", "--gpus=8")

    (declared,) = search(server, AUDIT, action="declare")
    assert (declared["entries"], declared["one_id"]) == (2100, False)
    assert declared["hosts"] == "a[001-700],b[001-700],c[001-700]"
    apart = search(server, AUDIT, node="b*", ungrouped="true", limit=99)
    assert sorted(group["hosts"] for group in apart) == [f"b{n:03}" for n in range(1, 701)]
    own = search(server, AUDIT, node="gpu01", ungrouped="true", limit=1)
    assert sorted(group["newest"]["id"] for group in own) == sorted(
        entry["id"] for entry in server.audit("gpu01")
    )
    (change,) = search(server, AUDIT, who="ADMIN", gpu=uuid_of(1, 1), outcome="done")
    assert change["request"] == "power_limit=500W on 1"
    assert search(server, AUDIT, id=change["newest"]["id"]) == [change]
    assert search(server, AUDIT, action="power_limit", gpu=0) == []
    assert search(server, AUDIT, until="1h") == []

    def runs(**filters):
        return [run["id"] for run in search(server, RUNS, **filters)]

    assert runs(limit=1) == runs(node="gpu01") == runs(node="gpu*") == [failed, passed]
    assert runs(verdict="fail") == runs(id=failed) == [failed]
    assert runs(verdict="fail", gpu=0) == runs(node="gpu02") == runs(until="1h") == []
    page = server.request("GET", RUNS, server.token("viewer"), id=failed).json
    assert page["reports"] == server.json("diag", "show", failed, "--node=gpu01")["nodes"]
    Description(server.request("GET", "/openapi.json").json).validate("DiagPage", page)


def test_a_search_names_a_bad_filter_and_a_missing_role(fleet):
    server = fleet.add_server()
    for route, name, value in (
        (AUDIT, "action", "powerlimit"),
        (AUDIT, "outcome", "good"),
        (AUDIT, "before", "yesterday"),
        (AUDIT, "before", "1~é~"),
        (AUDIT, "id", "a b"),
        (RUNS, "verdict", "failed"),
        (RUNS, "gpu", "nvidia"),
        (RUNS, "limit", 101),
    ):
        response = server.request("GET", route, **{name: value})
        assert (response.status, response.json["detail"].split(":")[0]) == (400, name)
    assert server.request("GET", AUDIT, server.token("viewer")).status == 403
    assert server.request("GET", RUNS, "").status == 401
