// A growable array of plain values. Unlike std::vector it leaves new room uninitialised, grows in
// place where the allocator can, and can hand its memory over to NumPy.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

// Random access to a large table on small pages spends most of its time on TLB misses.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
    if (bytes < (size_t{2} << 20)) return;
    // Advice on only a part of the mapping would split it, and realloc could no longer remap it.
    const uintptr_t address = reinterpret_cast<uintptr_t>(memory);
    const uintptr_t lead = address % sysconf(_SC_PAGESIZE);
    madvise(reinterpret_cast<void*>(address - lead), lead + bytes, MADV_HUGEPAGE);
#endif
}

template <typename T>
struct Buffer {
    T* data = nullptr;
    ptrdiff_t size = 0;
    ptrdiff_t capacity = 0;

    Buffer() = default;
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { std::free(data); }

    // Makes room for `count` more values and returns where they go. `size` is left to the caller.
    T* room(ptrdiff_t count) {
        if (size + count > capacity || !data) grow(size + count);
        return data + size;
    }

    void append(const T* values, ptrdiff_t count) {
        if (count == 0) return;
        std::memcpy(room(count), values, count * sizeof(T));
        size += count;
    }

    void push(T value) {
        *room(1) = value;
        ++size;
    }

    // Appends copies of `value` until the size is at least `count`.
    void fill_to(ptrdiff_t count, T value) {
        if (count <= size) return;
        std::fill_n(room(count - size), count - size, value);
        size = count;
    }

    void swap(Buffer& other) {
        std::swap(data, other.data);
        std::swap(size, other.size);
        std::swap(capacity, other.capacity);
    }

    // Gives up the memory, trimmed to the size. The caller frees it.
    void* release() {
        reallocate(std::max<ptrdiff_t>(size, 1));
        void* memory = data;
        data = nullptr;
        size = capacity = 0;
        return memory;
    }

  private:
    void grow(ptrdiff_t count) { reallocate(std::max<ptrdiff_t>({count, 2 * capacity, 1})); }

    void reallocate(ptrdiff_t count) {
        void* memory = std::realloc(data, count * sizeof(T));
        if (!memory) throw std::bad_alloc();
        prefer_huge_pages(memory, count * sizeof(T));
        data = static_cast<T*>(memory);
        capacity = count;
    }
};
