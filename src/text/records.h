// Small records, fetched from anywhere and laid out in the form that vectorises best.
#pragma once

#include "common/lanes.h"
#include "text/keys.h"

// Records of 16 bytes. Record i is a[i], b[i], c[i] and d[i]. No gather instruction is used, as on
// many processors those are several times slower than plain loads.
struct Quads {
    uint32_t a[BATCH_ROOM], b[BATCH_ROOM], c[BATCH_ROOM], d[BATCH_ROOM];

    // `address(i)` says where record i is.
    template <class Address>
    LRCORE_INLINE void fetch(ptrdiff_t count, Address address) {
        ptrdiff_t i = 0;
#ifdef TEXT_AVX2
        // The last vector overlaps the one before it.
        for (; i < count && count >= LANES; i += LANES) {
            fetch_vector(std::min(i, count - LANES), address);
        }
#endif
        for (; i < count; ++i) {
            const auto* bytes = reinterpret_cast<const uint8_t*>(address(i));
            a[i] = load32(bytes), b[i] = load32(bytes + 4);
            c[i] = load32(bytes + 8), d[i] = load32(bytes + 12);
        }
    }

#ifdef TEXT_AVX2
  private:
    static constexpr ptrdiff_t LANES = sizeof(Widest) / sizeof(uint32_t);

#ifdef TEXT_AVX512
#define TEXT_ZIP(half) _mm512_unpack##half
    template <class Load>
    static LRCORE_INLINE __m512i every_fourth(ptrdiff_t i, Load load) {
        const __m512i two = _mm512_inserti32x4(_mm512_castsi128_si512(load(i)), load(i + 4), 1);
        return _mm512_inserti32x4(_mm512_inserti32x4(two, load(i + 8), 2), load(i + 12), 3);
    }
#else
#define TEXT_ZIP(half) _mm256_unpack##half
    template <class Load>
    static LRCORE_INLINE __m256i every_fourth(ptrdiff_t i, Load load) {
        return _mm256_inserti128_si256(_mm256_castsi128_si256(load(i)), load(i + 4), 1);
    }
#endif

    // Each 16 bytes of four registers make a square of numbers, and each square is transposed.
    template <class Address>
    LRCORE_INLINE void fetch_vector(ptrdiff_t first, Address address) {
        const auto load = [&](ptrdiff_t i) {
            return _mm_loadu_si128(reinterpret_cast<const __m128i*>(address(i)));
        };
        const auto store = [&](uint32_t* column, auto numbers) {
            std::memcpy(column + first, &numbers, sizeof numbers);
        };
        const auto w = every_fourth(first, load), x = every_fourth(first + 1, load);
        const auto y = every_fourth(first + 2, load), z = every_fourth(first + 3, load);
        const auto ab_wx = TEXT_ZIP(lo_epi32)(w, x), ab_yz = TEXT_ZIP(lo_epi32)(y, z);
        const auto cd_wx = TEXT_ZIP(hi_epi32)(w, x), cd_yz = TEXT_ZIP(hi_epi32)(y, z);
        store(a, TEXT_ZIP(lo_epi64)(ab_wx, ab_yz)), store(b, TEXT_ZIP(hi_epi64)(ab_wx, ab_yz));
        store(c, TEXT_ZIP(lo_epi64)(cd_wx, cd_yz)), store(d, TEXT_ZIP(hi_epi64)(cd_wx, cd_yz));
    }
#endif
};

// Copies records of 8 bytes, on to a multiple of 8 of them. Loops over those vectorise as they are.
template <class Pair, class Address>
LRCORE_INLINE void fetch_pairs(ptrdiff_t count, Address address, Pair* __restrict found) {
    for (ptrdiff_t first = 0; first < count; first += 8) {
        for (int k = 0; k < 8; ++k) std::memcpy(found + first + k, address(first + k), 8);
    }
}
