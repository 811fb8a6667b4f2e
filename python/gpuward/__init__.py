"""GPU readings from gpuward's agent, with no subprocess and no driver call."""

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
