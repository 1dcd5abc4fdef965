// Which vector targets this CPU and its operating system can run. The features named here
// are those that setup.py turns on for each target.
#pragma once

#if defined(__GNUC__) && defined(__x86_64__)
#define LRCORE_CPU_HAS(feature) __builtin_cpu_supports(feature)
#else
#define LRCORE_CPU_HAS(feature) false
#endif

static inline bool cpu_runs_avx2() {
    return LRCORE_CPU_HAS("avx2") && LRCORE_CPU_HAS("fma") && LRCORE_CPU_HAS("bmi") &&
           LRCORE_CPU_HAS("bmi2") && LRCORE_CPU_HAS("popcnt");
}

static inline bool cpu_runs_avx512() {
    return cpu_runs_avx2() && LRCORE_CPU_HAS("avx512f") && LRCORE_CPU_HAS("avx512dq") &&
           LRCORE_CPU_HAS("avx512bw") && LRCORE_CPU_HAS("avx512vl");
}
