"""Runs a real agent through overlapping faults, and checks all the while what it shows and keeps.

`plan` turns a seed into steps, `faults` and `flood` carry them out on the `rig`, and `run` keeps
the time. `views` reads the node in every way that a user can, `readings` holds that against the
`truth`, `records` makes and checks what is acknowledged, and `footprint` looks for growth.
"""
