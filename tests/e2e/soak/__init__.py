"""Runs the real programs through overlapping faults, and checks what they show and keep.

`plan` turns a seed into steps, `faults` and `flood` carry them out on the `rig`, and `run` keeps
the time. `views` reads the node in every way that a user can, and `readings` holds that against
the `truth`, as `offers` does what kubelet is told. `records` and `orders` make and check what the
agent and the server acknowledge, and `footprint` looks for growth.
"""
