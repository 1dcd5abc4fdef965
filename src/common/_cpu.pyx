"""What this CPU can run. Built for the baseline, so that it is safe to import anywhere."""

cdef extern from "common/cpu.h":
    bint cpu_runs_avx2()
    bint cpu_runs_avx512()


def runs():
    """Return, for each vector target from the narrowest, whether this CPU has it."""
    return {"scalar": True, "avx2": cpu_runs_avx2(), "avx512": cpu_runs_avx512()}
