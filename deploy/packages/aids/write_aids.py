"""Writes the man pages and the completions into an installed tree: write_aids.py PREFIX VERSION."""

import sys
from pathlib import Path

import command_tree
import completions
import man_pages


def main(prefix: str, version: str) -> None:
    root = command_tree.read(f"{prefix}/bin/gpuward")
    files = {f"man/man1/{name}": text for name, text in man_pages.pages(root, version).items()}
    files["bash-completion/completions/gpuward"] = completions.bash(root)
    files["zsh/site-functions/_gpuward"] = completions.zsh(root)
    files["fish/vendor_completions.d/gpuward.fish"] = completions.fish(root)
    for name, text in files.items():
        path = Path(prefix, "share", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
