"""The values of docs/limits.md, so that the page and the programs cannot drift apart."""

import re

from harness import MIB, ROOT

PAGE = (ROOT / "docs/limits.md").read_text()
UNITS = {"KiB": 1024, "MiB": MIB, "ms": 0.001, "min": 60, "h": 3600, "days": 86400}


def rows_of(text):
    found = re.findall(r"(?m)^\| (.+?) \| (\d.*?) \|", text)
    assert len(dict(found)) == len(found), "two rows have one name"
    return dict(found)


def figures(name):
    """The numbers of the row, with sizes in bytes and times in seconds."""
    found = re.findall(r"(\d[\d,e]*) ?(\w*)", rows_of(PAGE)[name])
    return [int(float(number.replace(",", ""))) * UNITS.get(unit, 1) for number, unit in found]


def limit(name):
    (value,) = figures(name)
    return value


def check_edge(most, attempt):
    """`attempt` gives the refusal of a size, or nothing. A refusal has to name the limit."""
    assert not attempt(most)
    assert re.search(rf"\b{most}\b", re.sub(r'".*?"', "", attempt(most + 1) or "accepted"))


def listed(item, count):
    return "[" + ",".join([item] * count) + "]"


def padded(text, size):
    """With a comment."""
    return f"{text}\n#".ljust(size, "x")
