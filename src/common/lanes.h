// N numbers side by side, held in as few vector registers as the target allows.
#pragma once

#include <cstring>
#include <type_traits>

#if defined(__GNUC__)
#define LRCORE_INLINE inline __attribute__((always_inline))
#else
#define LRCORE_INLINE inline
#endif

namespace lrcore {
// Each target's module must keep its own copy of this code, so none of it is exported.
namespace {

#if defined(__AVX512F__)
constexpr int REGISTER_BYTES = 64;
#elif defined(__AVX2__)
constexpr int REGISTER_BYTES = 32;
#elif defined(__GNUC__)
constexpr int REGISTER_BYTES = 16;
#else
constexpr int REGISTER_BYTES = 0;
#endif

// The most lanes, up to n, that exactly fill one kind of register.
template <class T>
constexpr int register_lanes(int n) {
    int lanes = 1;
    while (2 * lanes <= n && 2 * lanes * int(sizeof(T)) <= REGISTER_BYTES) lanes *= 2;
    return lanes;
}

template <class T, int N>
struct Register {
#if defined(__GNUC__)
    typedef T type __attribute__((vector_size(N * sizeof(T))));
#endif
};

template <class T>
struct Register<T, 1> {
    typedef T type;
};

// Lanes that fit one register. `Lanes{}` is all zeros.
template <class T, int N, int HEAD = register_lanes<T>(N)>
struct Lanes;

template <class T, int N>
struct Lanes<T, N, N> {
    typename Register<T, N>::type all;

    static LRCORE_INLINE Lanes load(const T* source) {
        Lanes lanes;
        std::memcpy(&lanes.all, source, sizeof lanes.all);
        return lanes;
    }
    LRCORE_INLINE void store(T* target) const { std::memcpy(target, &all, sizeof all); }
    LRCORE_INLINE Lanes operator+(const Lanes& other) const { return {all + other.all}; }
    LRCORE_INLINE Lanes operator*(const Lanes& other) const { return {all * other.all}; }
    LRCORE_INLINE Lanes operator*(T scale) const { return {all * scale}; }
};

// Any other count: one register, then the rest.
template <class T, int N, int HEAD>
struct Lanes {
    Lanes<T, HEAD> head;
    Lanes<T, N - HEAD> tail;

    static LRCORE_INLINE Lanes load(const T* source) {
        return {Lanes<T, HEAD>::load(source), Lanes<T, N - HEAD>::load(source + HEAD)};
    }
    LRCORE_INLINE void store(T* target) const {
        head.store(target);
        tail.store(target + HEAD);
    }
    LRCORE_INLINE Lanes operator+(const Lanes& other) const {
        return {head + other.head, tail + other.tail};
    }
    LRCORE_INLINE Lanes operator*(const Lanes& other) const {
        return {head * other.head, tail * other.tail};
    }
    LRCORE_INLINE Lanes operator*(T scale) const { return {head * scale, tail * scale}; }
};

template <class V>
LRCORE_INLINE float sum_of(V lanes) {
    if constexpr (sizeof(V) == sizeof(float)) {
        return lanes;
    } else {
        typename Register<float, sizeof(V) / sizeof(float) / 2>::type halves[2];
        std::memcpy(halves, &lanes, sizeof lanes);
        return sum_of(halves[0] + halves[1]);
    }
}

}  // namespace
}  // namespace lrcore
