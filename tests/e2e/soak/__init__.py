"""Runs the real programs through overlapping faults, and checks what they show and keep.

`plan` turns a seed into steps, `faults` and `flood` carry them out on the `rig`, and `run` keeps
the time. `views` reads the node in every way that a user can, and `readings` holds that against
the `truth`, as `offers` does what kubelet is told. `records` and `orders` make and check what the
agent and the server acknowledge, and `footprint` looks for growth. `workload` runs jobs on the
nodes, `accounts` holds the nodes' jobs and usage against that, and `copies` holds the server's
records against the nodes'. `links` and `database` are parts of the rig that can fail.
"""
