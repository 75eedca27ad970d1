// cuSPARSE's SDDMM leaves out the factor of the matrix's own values. A product that is not finite is
// cleared, as it would spoil the next call.

#define SCALE(NAME, T)                                                                                 \
    KERNEL NAME(const T* __restrict__ factors, T* __restrict__ products, T* __restrict__ out, u32 nnz) { \
        const u64 i = global_thread();                                                                 \
        if (i >= nnz) return;                                                                          \
        const T product = products[i];                                                                 \
        out[i] = factors[i] * product;                                                                 \
        if (!isfinite(product)) products[i] = 0;                                                       \
    }
SCALE(scale_f32, float)
SCALE(scale_f64, double)
