// What translated kernels call. Each function has WGSL's meaning where C++'s is another, or undefined.

#define TERCET_FUNCTION static __device__ __forceinline__

// Without this promise, indexing the parameters at run time would copy them for each thread.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define TERCET_PARAMETERS const __grid_constant__
#else
#define TERCET_PARAMETERS const
#endif

// An emulator defines these, to check indices and to poison workgroup memory.
#ifndef TERCET_EXPECT_WITHIN
#define TERCET_EXPECT_WITHIN(index, last)
#define TERCET_UNWRITTEN(variable)
#endif

#ifdef __CUDA_ARCH__
#define TERCET_SHUFFLE(value, lanes) __shfl_xor_sync(0xffffffffu, value, lanes)
#else
#define TERCET_SHUFFLE(value, lanes) __shfl_xor(value, lanes)
#endif

namespace tercet {

typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// Three components take less room than in WGSL, so they may not stand in a buffer.
template <class T, int N> struct alignas(sizeof(T) * (N == 3 ? 1 : N)) Vector { T c[N]; };
template <class T, int N> struct Array { T c[N]; };

template <class T> TERCET_FUNCTION T lesser(T a, T b) { return b < a ? b : a; }
template <class T> TERCET_FUNCTION T greater(T a, T b) { return a < b ? b : a; }

// Every thread of a warp or a wave gets the same sum.
template <class T> TERCET_FUNCTION T subgroup_sum(T value) {
    for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) value += TERCET_SHUFFLE(value, lanes);
    return value;
}

// An index out of range stays inside its array.
TERCET_FUNCTION u32 within(u32 index, u32 last) {
    TERCET_EXPECT_WITHIN(index, last);
    return lesser(index, last);
}

// A division by zero, or one that overflows, is by 1.
TERCET_FUNCTION u32 divisor(u32, u32 b) { return b == 0 ? 1 : b; }
TERCET_FUNCTION u64 divisor(u64, u64 b) { return b == 0 ? 1 : b; }
TERCET_FUNCTION i32 divisor(i32 a, i32 b) { return b == 0 || (b == -1 && u32(a) == 1u << 31) ? 1 : b; }
TERCET_FUNCTION i64 divisor(i64 a, i64 b) { return b == 0 || (b == -1 && u64(a) == 1ull << 63) ? 1 : b; }

TERCET_FUNCTION f32 from_bits(u32 bits) { return __uint_as_float(bits); }
TERCET_FUNCTION f64 from_bits(u64 bits) { return __longlong_as_double(i64(bits)); }
TERCET_FUNCTION u32 to_bits(f32 x) { return __float_as_uint(x); }
TERCET_FUNCTION u64 to_bits(f64 x) { return u64(__double_as_longlong(x)); }

}
