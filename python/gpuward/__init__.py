"""Reads GPU data from gpuward's agent, without starting a subprocess or calling a driver.

Use `gpus()` for the current readings, `log_metrics()` for figures to pass to a training logger, and
`measure()` for the peak memory, the energy and the diagnoses of a block of code.
"""

from ._devices import Gpu, Gpus, Missing, Status, gpus
from ._diagnoses import Diagnosis, DiagnosisCode
from ._library import set_disabled, version
from ._log_metrics import log_metrics
from ._measure import Measurement, Scope, Usage, measure

__all__ = [
    "Diagnosis",
    "DiagnosisCode",
    "Gpu",
    "Gpus",
    "Measurement",
    "Missing",
    "Scope",
    "Status",
    "Usage",
    "gpus",
    "log_metrics",
    "measure",
    "set_disabled",
]
__version__ = version()
