"""`gpuward kube` as a host service, with a kubeconfig, against an API server that misbehaves."""

import base64

import pytest
from builds import under_tsan
from harness import until

pytestmark = under_tsan

SINCE = "2026-01-02T03:04:05Z"


def test_a_rotated_token_is_used_and_a_restart_is_no_transition(node, kubelet, api):
    token = node.write("token", "first\n")
    api.kubeconfig("{tokenFile: token}", prefix="/k8s/c-1/")
    api.conditions = [{"type": "GPUUnhealthy", "status": "False", "lastTransitionTime": SINCE}]
    node.start_ready("geforce")
    kubelet.run()
    until(lambda: api.accepted("/k8s/c-1/api/v1/nodes/gpu01?fieldManager=gpuward"))
    assert api.caller[0] == "Bearer first"
    token.write_text("second")
    node.sim("fault", "lost")
    until(lambda: api.accepted("/events"))
    assert api.caller[0] == "Bearer second"
    healthy, lost = api.conditions_written()[0], api.conditions_written()[-1]
    assert (healthy["status"], healthy["lastTransitionTime"]) == ("False", SINCE)
    assert lost["status"] == "True"
    assert lost["lastTransitionTime"] != SINCE


def test_a_refusal_costs_only_what_was_refused_and_nothing_is_lost(node, kubelet, api):
    certificate = base64.b64encode((node.dir / "client.crt").read_bytes()).decode()
    api.kubeconfig(f"{{client-certificate-data: {certificate}, client-key: client.key}}")
    api.refusals = {"fieldManager": 403}
    node.start_ready("geforce")
    kubelet.run()
    until(lambda: "not today (status 403)" in str(kubelet.status()["warnings"]))
    assert api.caller[1]["subject"] == ((("commonName", "client"),),)
    assert api.conditions_written()

    api.refusals = {"/": 503}
    for change, healthy in [(["fault", "lost"], False), (["clear"], True)]:
        node.sim(*change)
        until(lambda healthy=healthy: healthy in kubelet.offered()["nvidia.com/gpu"].values())
    api.refusals = {}
    until(lambda: "GPURecovered" in str(api.accepted("/events")))
    assert api.accepted("/events")[0]["reason"] == "GPUUnhealthy"
    until(lambda: not kubelet.status()["warnings"])
    assert api.accepted("fieldManager")[-1]["metadata"]["labels"]["nvidia.com/gpu.count"] == "1"


@pytest.mark.parametrize("status", [400, 403, 413, 422])
def test_an_event_that_is_refused_blocks_no_later_one(node, kubelet, api, status):
    api.kubeconfig("{token: secret}")
    api.refused_events = {"GPUUnhealthy": status}
    node.start_ready("geforce")
    kubelet.run()
    node.sim("fault", "lost")
    until(lambda: "not today" in kubelet.log.read_text())
    node.sim("clear")
    until(lambda: "GPURecovered" in str(api.accepted("/events")))
    api.refused_events = {}
    if status == 403:  # The right to post it may yet be granted.
        until(lambda: "GPUUnhealthy" in str(api.accepted("/events")))
    else:
        assert [s for path, _, s in api.requests if "/events" in path].count(status) == 1
    until(lambda: not kubelet.status()["warnings"])


def test_events_are_posted_while_the_node_cannot_be_patched(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    api.refusals = {"/nodes/": 422}
    node.start_ready("geforce")
    kubelet.run()
    node.sim("fault", "lost")
    until(lambda: "GPUUnhealthy" in str(api.accepted("/events")))


def test_a_finding_has_one_event_however_often_both_programs_restart(node, kubelet, api):
    def names():
        events = api.accepted("/events")
        return [event["metadata"]["name"] for event in events if "Xid 48" in event["message"]]

    api.kubeconfig("{token: secret}")
    node.start_lasting("gpus: [{}]")
    kubelet.run()
    node.sim("xid", "48")
    until(names)
    kubelet.end()
    node.stop()
    node.restart()
    before = names()
    kubelet.run()
    until(lambda: names() != before)
    assert names()[-1] == before[-1]  # The server refuses a second event of one name.


def test_a_server_of_another_authority_is_told_nothing(node, kubelet, api):
    api.kubeconfig("{token: secret}", authority="client.crt")
    node.start_ready("geforce")
    assert kubelet.run().gpus()
    until(lambda: "certificate" in str(kubelet.status()["warnings"]))
    assert api.requests == []


def test_a_node_with_no_gpu_is_left_alone(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    node.start(None)
    kubelet.run()
    until(lambda: api.accepted("/status"))
    kubelet.end()
    assert [body for _, body, _ in api.requests if body is not None] == [{}]
    assert not kubelet.registrations


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ("{exec: {command: aws}}", "kubeconfig:9: exec: gpuward does not support this"),
        ("{client-certificate-data: '*'}", "it is not base64"),
        (
            "{client-certificate: client.crt, client-key: server.key}",
            "does not match the certificate",
        ),
    ],
)
def test_a_kubeconfig_that_cannot_work_is_refused_at_the_start(node, api, user, cause):
    api.kubeconfig(user)
    assert cause in node.run("kube", status=2).stderr
