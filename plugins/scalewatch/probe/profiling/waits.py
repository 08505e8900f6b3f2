"""Recognises the stacks in which a thread waits, although it may be on the CPU."""

from __future__ import annotations

import re

from scalewatch.probe.profiles import THREAD_RUNTIME, TORCH_EXCHANGE
from scalewatch.probe.profiling.raw_samples import Trace

_SYSTEM = re.compile(r"(^|/)(libc[.-]|libpthread|linux-vdso|libscalewatch)[^/]*$")
_BLAS = re.compile(r"(blas|blis|mkl)[^/]*$")
_BLAS_WAIT = re.compile(r"blas_thread_server|exec_blas|inner_\w*thread$|bli_thrcomm_barrier")


def waits_for_threads(trace: Trace) -> bool:
    """Tells whether it spins or sleeps in OpenMP's runtime, or in the pool of a BLAS."""
    own = [each for each in trace.native if not _SYSTEM.search(each.module)]
    if trace.routine or not own:
        return False
    if THREAD_RUNTIME.search(own[0].module) or trace.native[0].symbol.endswith("sched_yield"):
        return True
    # A stripped pool's loop has no name, but it is the first function of its thread.
    is_loop = len(own) == 1 and not (trace.program or trace.python or own[0].symbol)
    return bool(_BLAS.search(own[0].module) and (is_loop or _BLAS_WAIT.match(own[0].symbol)))


def waits_for_ranks(trace: Trace) -> bool:
    return bool(trace.routine) or any(TORCH_EXCHANGE.search(each.file) for each in trace.python)
