"""Completions for bash, zsh and fish. Each follows the typed words down the tree of commands."""

from shlex import quote

from command_tree import Command, Parameter


def bash(root: Command) -> str:
    def flags(options: list[Parameter]) -> str:
        return quote(" ".join(option.names[-1] for option in options))

    words, values = [], []
    for command in root.walk():
        path = " ".join(command.path)
        children = quote(" ".join(child.path[-1] for child in command.children))
        words.append(f"    {quote(path)}) commands={children} options={flags(command.options)} ;;")
        for option in command.options:
            if option.value:
                patterns = "|".join(f"{quote(path)}:{name}" for name in option.names)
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
  [[ $word != -* ]] || commands=$options
  COMPREPLY=($(compgen -W "$commands" -- "$word" | sort -u))
}}
complete -o default -F _gpuward gpuward
"""


def zsh(root: Command) -> str:
    def plain(text: str) -> str:
        return "".join("\\" + c if c in "[]:\\`$" else c for c in text)

    def function(command: Command) -> str:
        specs = []
        for option in command.options:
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
        here = quote(f"__gpuward_is_at {quote(' '.join(command.path))}")
        for child in command.children:
            lines.append(f"-f -n {here} -a {child.path[-1]} -d {quote(child.summary)}")
        for option in command.options:
            parts = ["-n", here]
            for name in option.names:
                parts += ["-l" if name.startswith("--") else "-s", name.lstrip("-")]
            if option.choices:
                parts += ["-x -a", quote(" ".join(option.choices))]
            elif option.value:
                parts.append("-r")
            lines.append(" ".join([*parts, "-d", quote(option.help)]))
    paths = " ".join(quote(" ".join(command.path)) for command in root.walk())
    is_at = f"""function __gpuward_is_at
    set -l at gpuward
    for word in (commandline -opc)[2..]
        contains -- "$at $word" {paths}; and set at "$at $word"
    end
    test "$at" = $argv[1]
end
"""
    return is_at + "".join(f"complete -c gpuward {line}\n" for line in lines)
