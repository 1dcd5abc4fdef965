// Ask for a cache line ahead of its use. It is only a hint, so a compiler without one does nothing.
#pragma once

#if defined(_M_X64) && !defined(__GNUC__)
#include <xmmintrin.h>
#endif

static inline void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
    __builtin_prefetch(address);
#elif defined(_M_X64)
    _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}
