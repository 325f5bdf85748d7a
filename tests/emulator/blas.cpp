// Column-major products. With TERCET_EMULATOR_BAD_BLAS set they are a little wrong.
#include <cstdlib>

#include "numbers.h"

struct Blas { bool has_atomics = true; };

static int product(bool is_hip, bool is_double, bool is_complex, Blas* blas, int form_a, int form_b, int m, int n, int k,
                   void* alpha_at, void* a_at, int lda, long step_a, void* b_at, int ldb, long step_b, void* beta_at,
                   void* c_at, int ldc, long step_c, int batch) {
    unsigned forms[] = {unsigned(form_a - 111 * is_hip), unsigned(form_b - 111 * is_hip)};
    if (blas->has_atomics || forms[0] > 2 || forms[1] > 2 || m < 1 || n < 1 || k < 1) return 7;
    if (is_hip && last_hip_error) return 6;
    if (lda < (forms[0] ? k : m) || ldb < (forms[1] ? n : k) || ldc < m) return 7;
    auto numbers = [=](void* at) { return Numbers{at, is_double, is_complex}; };
    Number alpha = numbers(alpha_at)[0] * (getenv("TERCET_EMULATOR_BAD_BLAS") ? 1.001 : 1.0), beta = numbers(beta_at)[0];
    auto entry = [=](void* at, unsigned form, long start, long leading, long row, long column) {
        Number stored = numbers(at)[start + (form ? column + row * leading : row + column * leading)];
        return form == 2 ? conj(stored) : stored;
    };
    return enqueue(is_hip, [=] {
        for (long member = 0; member < batch; member++)
            for (long j = 0; j < n; j++)
                for (long i = 0; i < m; i++) {
                    Number sum = 0;
                    for (long l = 0; l < k; l++)
                        sum += entry(a_at, forms[0], member * step_a, lda, i, l) * entry(b_at, forms[1], member * step_b, ldb, l, j);
                    long at = member * step_c + i + j * ldc;
                    numbers(c_at).set(at, alpha * sum + (beta == 0.0 ? 0 : beta * numbers(c_at)[at]));
                }
        return 0;
    });
}

#define PRODUCT(name, ...) \
    EXPORT int name(Blas* blas, int f, int g, int m, int n, int k, void* alpha, void* a, int lda, long sa, void* b, int ldb, \
                    long sb, void* beta, void* c, int ldc, long sc, int batch) { \
        return product(__VA_ARGS__, blas, f, g, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batch); \
    }

PRODUCT(cublasSgemmStridedBatched, false, false, false)
PRODUCT(cublasDgemmStridedBatched, false, true, false)
PRODUCT(cublasCgemmStridedBatched, false, false, true)
PRODUCT(cublasZgemmStridedBatched, false, true, true)
PRODUCT(rocblas_sgemm_strided_batched, true, false, false)
PRODUCT(rocblas_dgemm_strided_batched, true, true, false)
PRODUCT(rocblas_cgemm_strided_batched, true, false, true)
PRODUCT(rocblas_zgemm_strided_batched, true, true, true)

EXPORT int cublasCreate_v2(Blas** blas) { return *blas = new Blas, 0; }
EXPORT int cublasSetAtomicsMode(Blas* blas, int mode) { return blas->has_atomics = mode, 0; }
EXPORT int cublasSetMathMode(Blas*, int mode) { return mode == 0 || mode == 2 ? 0 : 7; }
EXPORT int cublasGetProperty(int, int* value) { return *value = 1, 0; }
EXPORT int rocblas_get_version_string(char* text, size_t) { return text[0] = '1', text[1] = 0, 0; }
ALSO(cublasCreate_v2, rocblas_create_handle)
ALSO(cublasSetAtomicsMode, rocblas_set_atomics_mode)
