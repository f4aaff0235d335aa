"""Will this program run on this machine's GPUs, and if not, why, and what fixes it?

    import gpugate
    gpugate.require("cuda-12", rules=["cuda.device.memory >= 16 GiB"])

Each call runs the gpugate binary that came with the package. No driver is loaded into this process.
"""

from ._calls import check, pick, recommend, require, snapshot
from ._errors import Error, RequirementError, ToolError, UsageError
from ._recommendation import Build, Recommendation
from ._verdict import Cause, Finding, Fix, Verdict

__all__ = [
    "Build",
    "Cause",
    "Error",
    "Finding",
    "Fix",
    "Recommendation",
    "RequirementError",
    "ToolError",
    "UsageError",
    "Verdict",
    "check",
    "pick",
    "recommend",
    "require",
    "snapshot",
]

# A traceback then says `gpugate.RequirementError`.
for _error in (Error, RequirementError, ToolError, UsageError):
    _error.__module__ = __name__
