"""Windows has no process groups to kill, so a job object ends what a worker has started."""

import ctypes
import struct
import sys

_EXTENDED_LIMITS = 9
_KILL_ON_JOB_CLOSE = 0x2000
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION: two times, the flags, and then fields that stay zero.
_LIMITS = "qqI NNINII 6Q 4N"


def end_children_with_this_process() -> None:
    """Join a job whose only handle this process holds. However it ends, the handle closes and the job is killed."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = struct.pack(_LIMITS, 0, 0, _KILL_ON_JOB_CLOSE, *[0] * 16)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
