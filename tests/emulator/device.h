// The part of CUDA's and HIP's language that translated kernels use, for the host's compiler.
#include "machine.h"

static Machine machine;

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define __syncthreads() machine.barrier(__LINE__)
#define __shfl_xor(value, lanes) machine.shuffle(value, lanes)
#define warpSize 32
#define threadIdx machine.thread
#define blockIdx machine.block
#define gridDim machine.grid

static void __attribute__((cold, noinline)) out_of_range(unsigned index, unsigned last) {
    if (!machine.is_out_of_range) machine.is_out_of_range = true, machine.index = index, machine.last = last;
}

// A user's kernel may pass the end of an array, as WGSL allows. Tercet's own must not.
#define TERCET_EXPECT_WITHIN(index, last) if (TERCET_OWN_KERNEL && index > last) out_of_range(index, last)
#define TERCET_UNWRITTEN(variable) if (machine.is_first) __builtin_memset(&variable, 0xff, sizeof variable)

#define ONE(name) double name(double); float name##f(float);
#define TWO(name) double name(double, double); float name##f(float, float);
extern "C" {
ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(cbrt) ONE(ceil) ONE(cos) ONE(cosh)
ONE(erf) ONE(erfc) ONE(exp) ONE(exp2) ONE(expm1) ONE(fabs) ONE(floor) ONE(log) ONE(log10) ONE(log1p)
ONE(log2) ONE(rint) ONE(sin) ONE(sinh) ONE(sqrt) ONE(tan) ONE(tanh) ONE(trunc)
TWO(atan2) TWO(fmax) TWO(fmin) TWO(fmod) TWO(hypot) TWO(pow)
double ldexp(double, int), fma(double, double, double);
float ldexpf(float, int), fmaf(float, float, float);
}

static inline void sincospi(double x, double* sine, double* cosine) {
    long double angle = 3.14159265358979323846264338327950288L * fmod(x, 2);
    *sine = __builtin_sinl(angle), *cosine = __builtin_cosl(angle);
}

#define __uint_as_float(x) __builtin_bit_cast(float, x)
#define __float_as_uint(x) __builtin_bit_cast(unsigned, x)
#define __longlong_as_double(x) __builtin_bit_cast(double, x)
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)
#define __popc(x) __builtin_popcount(x)

static inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++) reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

// One thread runs at a time.
#define ATOMIC(name, update) template <class T> T name(T* at, T b) { T a = *at; *at = T(update); return a; }
ATOMIC(atomicAdd, unsigned(a) + b) ATOMIC(atomicSub, unsigned(a) - b) ATOMIC(atomicExch, b)
ATOMIC(atomicAnd, a & b) ATOMIC(atomicOr, a | b) ATOMIC(atomicXor, a ^ b)
ATOMIC(atomicMin, a < b ? a : b) ATOMIC(atomicMax, a < b ? b : a)

template <auto Function> struct Entry;
template <class... Arguments, void (*Function)(Arguments...)> struct Entry<Function> {
    static constexpr unsigned long sizes[] = {sizeof(Arguments)...};

    // The items of a braced list are evaluated in order.
    struct Call { Call(const Arguments&... arguments) { Function(arguments...); } };
    static void run(void** next) { Call{*static_cast<Arguments*>(*next++)...}; }

    static constexpr Kernel kernel(bool has_barriers) { return {&machine, run, has_barriers, sizeof...(Arguments), sizes}; }
};
