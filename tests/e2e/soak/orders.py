"""Keeps the server at work, notes all that it acknowledges, and checks that none of it is lost."""

import random

from soak.lanes import Command, Lanes
from soak.records import RELAYED
from soak.rig import NAME

PAGE = 1000


def whole_log(read):
    """By ID, a page at a time from the newest back."""
    page = read(f"--limit={PAGE}")
    log = {entry["id"]: entry for entry in page}
    while len(page) == PAGE:
        # Pages overlap, since a time is given only to the millisecond.
        page = read(f"--limit={PAGE}", f"--until={sorted(e['time'] for e in page)[PAGE // 10]}")
        log |= {entry["id"]: entry for entry in page}
    return log


class Orders:
    def __init__(self, rig, records, seed):
        self.node = rig.node
        self.server = rig.server
        self.records = records
        self.chance = random.Random(f"orders {seed}")
        self.relayed = {}
        self.tokens = {}  # Whether each exists, as far as that has been acknowledged.
        self.drains = {None}  # A change that was not acknowledged may or may not have been made.
        self.lanes = Lanes(self.keep_relaying(), self.keep_deciding())

    def keep_relaying(self):
        yield None
        while True:
            flags, settle = self.records.plan_change(RELAYED)
            command = Command(self.server, "set", f"--node={NAME}", *flags)
            answer = yield command
            receipt = answer and answer["nodes"][0]
            settle(command, receipt)
            if receipt:
                self.relayed[receipt["id"]] = receipt
            yield None

    def keep_deciding(self):
        yield None
        while True:
            name = f"t{self.chance.getrandbits(48):x}"
            if (yield Command(self.server, "token", "create", name, "--role=viewer")):
                self.tokens[name] = True
            yield None
            reason = self.chance.choice([name, None])
            order = ["drain", NAME, f"--reason={reason}"] if reason else ["resume", NAME]
            if (yield Command(self.server, "nodes", *order)):
                self.drains.clear()
            self.drains.add(reason)
            yield None
            if self.chance.random() < 0.8 and self.tokens.pop(name, None):
                if (yield Command(self.server, "token", "revoke", name)):
                    self.tokens[name] = False
                yield None

    def audit(self):
        return whole_log(lambda *flags: self.server.audit(NAME, *flags))

    def check_kept(self):
        listed = {token["name"] for token in self.server.json("token", "list")["tokens"]}
        wrong = {name for name, exists in self.tokens.items() if exists != (name in listed)}
        assert not wrong, f"tokens {wrong} are lost, or are back"
        node = self.server.nodes()[NAME]
        reason = node["reason"] if node["drained"] else None
        assert reason in self.drains, f"the node is drained for {reason}, not one of {self.drains}"
        stored = self.audit()
        for name, receipt in self.relayed.items():
            entry = stored.get(name, {})
            same = entry and all(
                receipt[key] == entry[key] for key in receipt.keys() & entry.keys()
            )
            assert same, f"the server's record {receipt} is now {entry}"

    def check_takes_work(self):
        """Once every fault is over, this has to come true. It leaves no command running."""
        before = len(self.relayed), len(self.tokens)
        assert self.lanes.achieve(
            lambda: len(self.relayed) > before[0] and len(self.tokens) > before[1]
        ), "the server acknowledges no changes or no tokens"

    def check_caught_up(self):
        """Once every fault is over, the two audit logs have to come to agree."""
        log = whole_log(lambda *flags: self.node.json("audit", *flags)["commands"])
        own = {name: entry["outcome"] for name, entry in log.items()}
        stored = {name: entry["outcome"] for name, entry in self.audit().items()}
        differ = {
            n: (outcome, stored.get(n)) for n, outcome in own.items() if outcome != stored.get(n)
        }
        assert not differ, f"the node and the server have these outcomes: {differ}"
        open_still = [name for name in stored.keys() - own.keys() if stored[name] == "unknown"]
        assert not open_still, f"the node is never asked about {open_still}"
