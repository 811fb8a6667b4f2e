"""Reads GPU data from gpuward's agent, without starting a subprocess or calling a driver.

Use `gpus()` for the current readings, and `measure()` for the peak memory and the energy of a block
of code.
"""

from ._devices import Gpu, Gpus, Missing, Status, gpus
from ._library import set_disabled, version
from ._measure import Measurement, Scope, Usage, measure

__all__ = [
    "Gpu",
    "Gpus",
    "Measurement",
    "Missing",
    "Scope",
    "Status",
    "Usage",
    "gpus",
    "measure",
    "set_disabled",
]
__version__ = version()
