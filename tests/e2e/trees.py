"""Kernel file trees written by hand, for what should not depend on the simulator."""

import os
import shutil
import tarfile
from pathlib import Path

from harness import CAPTURES

IDS = {"amdgpu": "1002:73BF", "i915": "8086:56A5", "xe": "8086:E20B"}


def fill(directory, files):
    """Each file is replaced whole. A value of None removes it."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
            continue
        draft = path.with_name(".draft")
        draft.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        draft.rename(path)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def unpack(archive, part, into):
    with tarfile.open(CAPTURES / archive) as tar:
        tar.extractall(into, [m for m in tar if f"{m.name}/".startswith(f"{part}/")])
    return into / part


class Machine:
    """The `sys`, `dev` and `proc` that a node's programs read."""

    def __init__(self, node):
        self.root = node.root
        self.proc = node.dir / "proc"
        self.classes = self.root / "sys/class/drm"
        fill(self.proc, {"1/comm": "init"})
        node.env |= {"GPUWARD_PROC_ROOT": str(self.proc), "GPUWARD_LEVEL_ZERO_LIBRARY": "off"}

    def add_card(self, number, driver, files=None, address=None, pci_id=None, behind=()):
        """Gives the device's directory. Its render node is 128 plus its number."""
        address = address or f"0000:{number + 3:02x}:00.0"
        device = self.root.joinpath("sys/devices/pci0000:00", *behind, address)
        pci_id = pci_id or IDS[driver]
        uevent = f"DRIVER={driver}\nPCI_CLASS=30000\nPCI_ID={pci_id}\nPCI_SLOT_NAME={address}"
        fill(device, {"uevent": uevent, "vendor": f"0x{pci_id[:4].lower()}", "class": "0x030000"})
        fill(device, files or {})
        (device / f"drm/renderD{128 + number}").mkdir(parents=True)
        link(device / f"drm/card{number}/device", device)
        link(self.root / "sys/bus/pci/devices" / address, device)
        link(self.classes / f"card{number}", device / f"drm/card{number}")
        return device

    def remove_card(self, number):
        device = (self.classes / f"card{number}/device").resolve()
        (self.classes / f"card{number}").unlink()
        (self.root / "sys/bus/pci/devices" / device.name).unlink()
        shutil.rmtree(device)

    def open_client(self, pid, fd, fdinfo, node="renderD128", name="app"):
        fill(
            self.proc / str(pid),
            {"comm": name, "status": "Name: x\nUid: 0 0", f"fdinfo/{fd}": fdinfo},
        )
        descriptor = Path(self.proc, str(pid), "fd", str(fd))
        descriptor.parent.mkdir(exist_ok=True)
        if not descriptor.is_symlink():
            descriptor.symlink_to(f"/dev/dri/{node}")

    def end(self, pid):
        shutil.rmtree(self.proc / str(pid))
