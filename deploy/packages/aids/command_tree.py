"""The commands and their options, as the programs' own --help gives them."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

# CLI11 starts each description at this column, on the next line if the name reaches it.
COLUMN = 30


@dataclass
class Parameter:
    names: list[str]
    value: str  # Empty for a flag.
    choices: list[str]
    help: str


@dataclass
class Command:
    path: list[str]
    summary: str
    usage: str
    footer: str
    positionals: list[Parameter]
    options: list[Parameter]
    children: list["Command"]
    examples: list[str]

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def rows(section: str) -> list[tuple[str, str]]:
    found = []
    for entry in re.split(r"\n(?=  \S)", section)[1:]:
        first, *more = entry.splitlines()
        head, text = (first, "") if more else (first[:COLUMN], first[COLUMN:])
        if not more and first[COLUMN - 1 : COLUMN].strip():
            head, text = first, ""
        found.append((head.strip(), " ".join(line.strip() for line in [text, *more]).strip()))
    return found


def parameter(head: str, text: str) -> Parameter:
    names, _, rest = head.partition(" ")
    value = re.split(r"(?:^| )(?:Needs:|Excludes:|REQUIRED|\.\.\.|\(Env:)", rest)[0]
    choices = re.search(r"\{(.*)\}", value)
    listed = choices[1].split(",") if choices else value.split("|") if "|" in value else []
    return Parameter(names.split(","), "|".join(listed) or value, listed, text)


def read(program: str, words: tuple[str, ...] = (), summary: str = "") -> Command:
    text = subprocess.check_output([program, *words, "--help"], encoding="utf-8")
    top, *sections = re.split(r"\n\n+", text.strip())
    description, _, usage = top.partition("Usage: ")
    summary = summary or description.strip()
    command = Command(["gpuward", *words], summary, usage, "", [], [], [], [])
    for section in sections:
        title = section.partition("\n")[0]
        if title.startswith(("Subcommands", "Commands")):
            command.children += [
                read(program, (*words, name), said) for name, said in rows(section)
            ]
        elif title == "Examples:":
            command.examples = [line.strip() for line in section.splitlines()[1:]]
        elif title == "Positionals:":
            command.positionals = [parameter(*row) for row in rows(section)]
        elif title.endswith(":"):
            command.options += [parameter(*row) for row in rows(section)]
        else:
            command.footer = section.strip()
    return command
