"""The commands and flags that the built programs' --help gives."""

import functools
import re
import subprocess
from dataclasses import dataclass

from harness import BUILD, PATIENCE


@dataclass
class Help:
    flags: dict[str, bool]  # Whether it takes a value.
    variables: list[str]
    positionals: list[str]
    commands: list[str]
    examples: list[str]


@functools.cache
def help_of(*path):
    command = [BUILD / "bin/gpuward", *path, "--help"]
    text = subprocess.check_output(command, env={}, encoding="utf-8", timeout=PATIENCE)

    def section(title, item=r"\S+"):
        """Returns the items of every section whose title matches the pattern."""
        bodies = re.findall(rf"^(?:{title}):\n((?:.+\n)+)", text, re.M)
        return re.findall(rf"^  ({item})", "".join(bodies), re.M)

    flags = {}
    for names, after in re.findall(r"^  (-\S+)( \S+)?", text, re.M):
        takes_value = after.strip() not in ("", "Needs:", "Excludes:") and "(Env:" not in after
        flags |= dict.fromkeys(names.split(","), takes_value)
    variables = re.findall(r"\(Env:(\w+)\)", text)
    commands = section("Subcommands|Commands .*")
    return Help(flags, variables, section("Positionals"), commands, section("Examples", ".+"))


def every_command(*path):
    yield path
    for name in help_of(*path).commands:
        yield from every_command(*path, name)


def misuse(words):
    """What gpuward would not take among its arguments, or None. Values are not judged."""
    path, given = (), []
    words = iter(words)
    for word in words:
        if word == "--":
            break
        if word.startswith("-"):
            flag, equals, _ = word.partition("=")
            given.append(flag)
            if (help_of().flags | help_of(*path).flags).get(flag) and not equals:
                next(words, None)
        elif word in help_of(*path).commands:
            path += (word,)
        elif not help_of(*path).positionals:
            return unknown_flag(path, given) or f"no command {word}"
    return unknown_flag(path, given)


def unknown_flag(path, given):
    return next((f"no flag {flag}" for flag in given if flag not in help_of(*path).flags), None)
