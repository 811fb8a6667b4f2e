"""A man page for gpuward, and one for each of its commands."""

from command_tree import Command, Parameter


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("`", r"\(ga")
    return r"\&" + "".join(c if c.isascii() else rf"\[u{ord(c):04X}]" for c in text)


def entries(parameters: list[Parameter]) -> list[str]:
    lines = []
    for each in parameters:
        if "--help" not in each.names:
            value = rf" \fI{escaped(each.value)}\fR" if each.value else ""
            lines += [".TP", rf"\fB{escaped(', '.join(each.names))}\fR{value}", escaped(each.help)]
    return lines


def body(command: Command) -> list[str]:
    lines = [rf"\fB{escaped(command.usage)}\fR", ".PP", escaped(command.summary)]
    lines += entries(command.positionals + command.options)
    if command.footer:
        lines += [".PP", escaped(command.footer)]
    return [*lines, ".PP", "Examples:", ".EX", *map(escaped, command.examples), ".EE"]


def page(command: Command, version: str) -> str:
    name = "-".join(command.path)
    lines = [f'.TH {name.upper()} 1 "" "gpuward {version}"', ".SH NAME"]
    lines += [rf"{name} \- {escaped(command.summary)}", ".SH DESCRIPTION", *body(command)]
    if command.children:
        lines.append(".SH COMMANDS")
    for child in command.children:
        if len(command.path) == 1:
            lines += [".TP", f".BR {'-'.join(child.path)} (1)", escaped(child.summary)]
        else:
            lines += [f".SS {child.path[-1]}", *body(child)]
    lines.append(".SH SEE ALSO")
    if len(command.path) > 1:
        lines += [".BR gpuward (1)", "lists the other commands."]
    return "\n".join([*lines, "The manual is in share/doc/gpuward.", ""])


def pages(root: Command, version: str) -> dict[str, str]:
    return {"-".join(each.path) + ".1": page(each, version) for each in [root, *root.children]}
