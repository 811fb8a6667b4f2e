"""Completions for bash, zsh and fish. Each follows the typed words down the tree of commands."""

from shlex import quote

from command_tree import Command, Parameter


def options_of(command: Command, root: Command) -> list[Parameter]:
    own = {name for option in command.options for name in option.names}
    return command.options + [option for option in root.options if not own & set(option.names)]


def bash(root: Command) -> str:
    def flags(options: list[Parameter]) -> str:
        return quote(" ".join(option.names[-1] for option in options))

    words, values = [], []
    for command in root.walk():
        path = " ".join(command.path)
        children = quote(" ".join(child.path[-1] for child in command.children))
        words.append(f"    {quote(path)}) commands={children} options={flags(command.options)} ;;")
        for option in command.options:
            # Those of the root are taken after any command.
            where = "*" if command is root else quote(path)
            if option.value:
                patterns = "|".join(f"{where}:{name}" for name in option.names)
                values.append(f"    {patterns}) values={quote(' '.join(option.choices))} ;;")
    newline = "\n"
    return f"""_gpuward_at() {{
  case $1 in
{newline.join(words)}
  esac
}}

_gpuward_takes_value() {{
  case $1:$2 in
{newline.join(values)}
    *) return 1 ;;
  esac
}}

_gpuward() {{
  local at=gpuward commands options values i word
  COMPREPLY=()
  _gpuward_at "$at"
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${{COMP_WORDS[i]}}
    [[ $word != -- ]] || return 0
    if _gpuward_takes_value "$at" "$word"; then
      ((++i < COMP_CWORD)) && continue
      COMPREPLY=($(compgen -W "$values" -- "${{COMP_WORDS[i]}}"))
      return 0
    elif [[ " $commands " == *" $word "* ]]; then
      at+=" $word"
      _gpuward_at "$at"
    fi
  done
  word=${{COMP_WORDS[COMP_CWORD]}}
  [[ $word != -* ]] || commands="$options "{flags(root.options)}
  COMPREPLY=($(compgen -W "$commands" -- "$word" | sort -u))
}}
complete -o default -F _gpuward gpuward
"""


def zsh(root: Command) -> str:
    def plain(text: str) -> str:
        return "".join("\\" + c if c in "[]:\\`$" else c for c in text)

    def function(command: Command) -> str:
        specs = []
        for option in options_of(command, root):
            action = f"({' '.join(option.choices)})" if option.choices else "_files"
            value = f":{plain(option.value)}:{action}" if option.value else ""
            specs += [f"*{name}[{plain(option.help)}]{value}" for name in option.names]
        name = "_" + "_".join(command.path)
        if not command.children:
            return f"{name}() {{ _arguments {' '.join(map(quote, specs))} '*:file:_files' }}\n"
        listed = " ".join(quote(f"{child.path[-1]}:{child.summary}") for child in command.children)
        return f"""{name}() {{
  local curcontext=$curcontext state line
  local -a choices=({listed})
  _arguments -C {" ".join(map(quote, specs))} '1: :->command' '*:: :->rest' && return
  case $state in
    command) _describe command choices ;;
    rest) (( $+functions[{name}_$words[1]] )) && {name}_$words[1] ;;
  esac
}}
"""

    return "#compdef gpuward\n" + "".join(map(function, root.walk())) + '_gpuward "$@"\n'


def fish(root: Command) -> str:
    lines = []
    for command in root.walk():
        inside = [f"__fish_seen_subcommand_from {word}" for word in command.path[1:]]
        names = " ".join(child.path[-1] for child in command.children)
        undecided = quote("; and ".join([*inside, f"not __fish_seen_subcommand_from {names}"]))
        for child in command.children:
            lines.append(f"-f -n {undecided} -a {child.path[-1]} -d {quote(child.summary)}")
        for option in command.options:
            parts = ["-n", quote("; and ".join(inside))] if inside else []
            for name in option.names:
                parts += ["-l" if name.startswith("--") else "-s", name.lstrip("-")]
            if option.choices:
                parts += ["-x -a", quote(" ".join(option.choices))]
            elif option.value:
                parts.append("-r")
            lines.append(" ".join([*parts, "-d", quote(option.help)]))
    return "".join(f"complete -c gpuward {line}\n" for line in lines)
