// The cuSPARSE calls that opbench makes, in plain loops. Each checks what the manual asks of its arguments.

#include <algorithm>
#include <numeric>

#include "driver.h"

namespace {

// The values of `cusparseStatus_t`, and of the other enums.
enum Result { OK = 0, BAD_VALUE = 3, UNSUPPORTED = 10 };
constexpr int F32 = 0, F64 = 1, INDEX_32I = 2, COLUMN_MAJOR = 1, ROW_MAJOR = 2;
// Every operation asks for a buffer of this size, so that a missing one shows.
constexpr size_t BUFFER_BYTES = 128;

struct Handle {
    void* stream;
};

struct Values {
    void* start;
    int type;

    size_t bytes(int64_t count) const { return count * (type == F32 ? 4 : 8); }
    double get(int64_t at) const { return type == F32 ? ((float*)start)[at] : ((double*)start)[at]; }
    void set(int64_t at, double value) const {
        if (type == F32) ((float*)start)[at] = value;
        else ((double*)start)[at] = value;
    }
};

// A vector has one column.
struct Dense {
    int64_t rows, cols, row_step, col_step;
    Values values;

    int64_t at(int64_t row, int64_t col) const { return row * row_step + col * col_step; }
    double get(int64_t row, int64_t col) const { return values.get(at(row, col)); }
};

struct Sparse {
    int64_t rows, cols, nnz;
    bool is_csr;
    const int *rows_or_offsets, *columns;
    Values values;

    // Fails unless the entries are sorted, distinct and within the shape.
    template <typename Visit>
    Status for_each(Visit visit) const {
        int64_t row = 0, previous = -1;
        for (int64_t entry = 0; entry < nnz; ++entry) {
            if (!is_csr) row = rows_or_offsets[entry];
            while (is_csr && row < rows && rows_or_offsets[row + 1] <= entry) ++row;
            const int64_t col = columns[entry];
            if (row >= rows || col < 0 || col >= cols || row * cols + col <= previous) return LAUNCH_FAILED;
            previous = row * cols + col;
            visit(row, col, entry);
        }
        return SUCCESS;
    }
};

bool on_device(const void* start, size_t bytes) { return standin::is_allocated(start, bytes); }
bool are_ints(const void* start, int64_t count) { return on_device(start, 4 * count); }

// The scalars are on the host, and are read before the call returns.
double scalar(const void* value, int type) { return Values{const_cast<void*>(value), type}.get(0); }

template <typename Work>
Result enqueue(Handle* handle, const void* buffer, bool is_valid, Work work) {
    if (standin::context_status() || !is_valid || !on_device(buffer, BUFFER_BYTES)) return BAD_VALUE;
    standin::enqueue_kernel(handle->stream, work);
    return OK;
}

Result create(Sparse** made, Sparse matrix, bool has_plain_indices) {
    if (!has_plain_indices || matrix.values.type > F64) return UNSUPPORTED;
    const bool is_valid = matrix.nnz <= matrix.rows * matrix.cols && are_ints(matrix.columns, matrix.nnz) &&
                          are_ints(matrix.rows_or_offsets, matrix.is_csr ? matrix.rows + 1 : matrix.nnz) &&
                          on_device(matrix.values.start, matrix.values.bytes(matrix.nnz));
    return is_valid ? (*made = new Sparse(matrix), OK) : BAD_VALUE;
}

Result create(Dense** made, Dense matrix) {
    const int64_t count = matrix.at(matrix.rows - 1, matrix.cols - 1) + 1;
    return on_device(matrix.values.start, matrix.values.bytes(count)) ? (*made = new Dense(matrix), OK) : BAD_VALUE;
}

Result multiply(Handle* handle, const void* alpha, Sparse a, Dense b, const void* beta, Dense c, int type, void* buffer) {
    const bool is_valid = a.cols == b.rows && a.rows == c.rows && b.cols == c.cols && a.values.type == type &&
                          b.values.type == type && c.values.type == type;
    return enqueue(handle, buffer, is_valid, [=, alpha = scalar(alpha, type), beta = scalar(beta, type)] {
        std::vector<double> sums(c.rows * c.cols);
        const Status status = a.for_each([&](int64_t row, int64_t col, int64_t entry) {
            for (int64_t k = 0; k < c.cols; ++k) sums[row * c.cols + k] += a.values.get(entry) * b.get(col, k);
        });
        for (int64_t i = 0; i < c.rows * c.cols; ++i) {
            const int64_t at = c.at(i / c.cols, i % c.cols);
            c.values.set(at, alpha * sums[i] + (beta == 0 ? 0 : beta * c.values.get(at)));
        }
        return status;
    });
}

// Calls `visit` with each position of the sum's pattern, in order, and with its value there.
template <typename Visit>
Status for_each_sum(const Sparse& a, double alpha, const Sparse& b, double beta, Visit visit) {
    std::vector<std::pair<int64_t, double>> terms;
    for (const auto& [matrix, factor] : {std::pair(&a, alpha), std::pair(&b, beta)}) {
        const Status status = matrix->for_each([&, matrix = matrix, factor = factor](int64_t row, int64_t col, int64_t entry) {
            terms.emplace_back(row * a.cols + col, matrix->values.start ? factor * matrix->values.get(entry) : 0);
        });
        if (status) return status;
    }
    std::sort(terms.begin(), terms.end(), [](auto& left, auto& right) { return left.first < right.first; });
    for (size_t i = 0; i < terms.size(); ++i) {
        auto [position, sum] = terms[i];
        if (i + 1 < terms.size() && terms[i + 1].first == position) sum += terms[++i].second;
        visit(position / a.cols, position % a.cols, sum);
    }
    return SUCCESS;
}

Result ask_for_buffer(size_t* bytes) {
    *bytes = BUFFER_BYTES;
    return OK;
}

}  // namespace

extern "C" {

Result cusparseCreate(Handle** handle) { return standin::context_status() ? BAD_VALUE : (*handle = new Handle{}, OK); }
Result cusparseSetStream(Handle* handle, void* stream) { return handle->stream = stream, OK; }
Result cusparseCreateMatDescr(char** made) { return *made = new char, OK; }
Result cusparseDestroy(Handle* handle) { return delete handle, OK; }
Result cusparseDestroyMatDescr(char* made) { return delete made, OK; }
Result cusparseDestroySpMat(Sparse* made) { return delete made, OK; }
Result cusparseDestroyDnVec(Dense* made) { return delete made, OK; }
Result cusparseDestroyDnMat(Dense* made) { return delete made, OK; }
// opbench looks for this to tell cuSPARSE 12 from earlier ones.
Result cusparseCreateConstCsr() { return UNSUPPORTED; }

Result cusparseCreateCsr(Sparse** made, int64_t rows, int64_t cols, int64_t nnz, int* offsets, int* columns,
                         void* values, int offset_type, int index_type, int base, int type) {
    const bool is_plain = offset_type == INDEX_32I && index_type == INDEX_32I && base == 0;
    return create(made, {rows, cols, nnz, true, offsets, columns, {values, type}}, is_plain);
}

Result cusparseCreateCoo(Sparse** made, int64_t rows, int64_t cols, int64_t nnz, int* in_row, int* columns,
                         void* values, int index_type, int base, int type) {
    return create(made, {rows, cols, nnz, false, in_row, columns, {values, type}}, index_type == INDEX_32I && base == 0);
}

Result cusparseCreateDnVec(Dense** made, int64_t size, void* values, int type) {
    return create(made, {size, 1, 1, 1, {values, type}});
}

Result cusparseCreateDnMat(Dense** made, int64_t rows, int64_t cols, int64_t pitch, void* values, int type, int order) {
    if (order == ROW_MAJOR && pitch >= cols) return create(made, {rows, cols, pitch, 1, {values, type}});
    if (order == COLUMN_MAJOR && pitch >= rows) return create(made, {rows, cols, 1, pitch, {values, type}});
    return BAD_VALUE;
}

#define SPMV Handle *handle, int transposes, void *alpha, Sparse *a, Dense *x, void *beta, Dense *y, int type, int
#define SPMM Handle *handle, int a_transposes, int b_transposes, void *alpha, Sparse *a, Dense *b, void *beta, Dense *c, int type, int
#define SDDMM Handle *handle, int a_transposes, int b_transposes, void *alpha, Dense *a, Dense *b, void *beta, Sparse *c, int type, int
#pragma GCC diagnostic ignored "-Wunused-parameter"

Result cusparseSpMV_bufferSize(SPMV, size_t* bytes) { return ask_for_buffer(bytes); }
Result cusparseSpMM_bufferSize(SPMM, size_t* bytes) { return ask_for_buffer(bytes); }
Result cusparseSDDMM_bufferSize(SDDMM, size_t* bytes) { return ask_for_buffer(bytes); }
Result cusparseSpMV_preprocess(SPMV, void* buffer) { return on_device(buffer, BUFFER_BYTES) ? OK : BAD_VALUE; }
Result cusparseSpMM_preprocess(SPMM, void* buffer) { return on_device(buffer, BUFFER_BYTES) ? OK : BAD_VALUE; }
Result cusparseSDDMM_preprocess(SDDMM, void* buffer) { return on_device(buffer, BUFFER_BYTES) ? OK : BAD_VALUE; }

Result cusparseSpMV(SPMV, void* buffer) {
    return transposes ? UNSUPPORTED : multiply(handle, alpha, *a, *x, beta, *y, type, buffer);
}

Result cusparseSpMM(SPMM, void* buffer) {
    return a_transposes || b_transposes ? UNSUPPORTED : multiply(handle, alpha, *a, *b, beta, *c, type, buffer);
}

// The manual's formula has the old values times beta, with no exception for a beta of 0.
Result cusparseSDDMM(SDDMM, void* buffer) {
    if (a_transposes || b_transposes || !c->is_csr) return UNSUPPORTED;
    const bool is_valid = a->cols == b->rows && a->rows == c->rows && b->cols == c->cols && c->values.type == type;
    return enqueue(handle, buffer, is_valid, [a = *a, b = *b, c = *c, alpha = scalar(alpha, type), beta = scalar(beta, type)] {
        return c.for_each([&](int64_t row, int64_t col, int64_t entry) {
            double dot = 0;
            for (int64_t k = 0; k < a.cols; ++k) dot += a.get(row, k) * b.get(k, col);
            c.values.set(entry, alpha * dot + beta * c.values.get(entry));
        });
    });
}

Result cusparseSparseToDense_bufferSize(Handle*, Sparse*, Dense*, int, size_t* bytes) { return ask_for_buffer(bytes); }

Result cusparseSparseToDense(Handle* handle, Sparse* a, Dense* b, int, void* buffer) {
    const bool is_valid = a->rows == b->rows && a->cols == b->cols && a->values.type == b->values.type;
    return enqueue(handle, buffer, is_valid, [a = *a, b = *b] {
        for (int64_t i = 0; i < b.rows * b.cols; ++i) b.values.set(b.at(i / b.cols, i % b.cols), 0);
        return a.for_each([&](int64_t row, int64_t col, int64_t entry) { b.values.set(b.at(row, col), a.values.get(entry)); });
    });
}

Result cusparseXcoosort_bufferSizeExt(Handle*, int, int, int, int*, int*, size_t* bytes) { return ask_for_buffer(bytes); }

// The permutation is moved along with the entries, so it must start as the identity.
Result cusparseXcoosortByRow(Handle* handle, int, int, int nnz, int* rows, int* cols, int* order, void* buffer) {
    const bool is_valid = are_ints(rows, nnz) && are_ints(cols, nnz) && are_ints(order, nnz) && uintptr_t(buffer) % 128 == 0;
    return enqueue(handle, buffer, is_valid, [=] {
        std::vector<std::tuple<int, int, int>> entries;
        for (int i = 0; i < nnz; ++i) entries.emplace_back(rows[i], cols[i], order[i]);
        std::sort(entries.begin(), entries.end());
        for (int i = 0; i < nnz; ++i) std::tie(rows[i], cols[i], order[i]) = entries[i];
        return SUCCESS;
    });
}

Result cusparseXcoo2csr(Handle* handle, int* in_row, int nnz, int rows, int* offsets, int base) {
    if (base != 0 || !are_ints(in_row, nnz) || !are_ints(offsets, rows + 1)) return BAD_VALUE;
    standin::enqueue_kernel(handle->stream, [=] {
        for (int row = 0; row <= rows; ++row) offsets[row] = std::lower_bound(in_row, in_row + nnz, row) - in_row;
        return std::is_sorted(in_row, in_row + nnz) ? SUCCESS : LAUNCH_FAILED;
    });
    return OK;
}

// The count goes to the host, so this waits.
Result cusparseXcsrgeam2Nnz(Handle* handle, int rows, int cols, char*, int a_nnz, int* a_offsets, int* a_columns,
                            char*, int b_nnz, int* b_offsets, int* b_columns, char*, int* offsets, int* nnz, void* buffer) {
    const Sparse a = {rows, cols, a_nnz, true, a_offsets, a_columns, {}}, b = {rows, cols, b_nnz, true, b_offsets, b_columns, {}};
    const Result result = enqueue(handle, buffer, are_ints(offsets, rows + 1) && !are_ints(nnz, 1), [=] {
        std::fill_n(offsets, rows + 1, 0);
        const Status status = for_each_sum(a, 0, b, 0, [&](int64_t row, int64_t, double) { ++offsets[row + 1]; });
        std::partial_sum(offsets, offsets + rows + 1, offsets);
        *nnz = offsets[rows];
        return status;
    });
    return standin::drain(handle->stream) ? BAD_VALUE : result;
}

#define GEAM                                                                                                  \
    Handle *handle, int rows, int cols, void *alpha, char *, int a_nnz, void *a_values, int *a_offsets,        \
        int *a_columns, void *beta, char *, int b_nnz, void *b_values, int *b_offsets, int *b_columns, char *, \
        void *values, int *offsets, int *columns
#define GEAM_OF(LETTER, TYPE)                                                                                 \
    Result cusparse##LETTER##csrgeam2_bufferSizeExt(GEAM, size_t* bytes) { return ask_for_buffer(bytes); }     \
    Result cusparse##LETTER##csrgeam2(GEAM, void* buffer) {                                                    \
        const Sparse a = {rows, cols, a_nnz, true, a_offsets, a_columns, {a_values, TYPE}};                    \
        const Sparse b = {rows, cols, b_nnz, true, b_offsets, b_columns, {b_values, TYPE}};                    \
        const double a_factor = scalar(alpha, TYPE), b_factor = scalar(beta, TYPE);                            \
        return enqueue(handle, buffer, are_ints(offsets, rows + 1), [=] {                                      \
            int entry = 0;                                                                                     \
            const Status status = for_each_sum(a, a_factor, b, b_factor, [&](int64_t, int64_t col, double sum) { \
                columns[entry] = col;                                                                          \
                Values{values, TYPE}.set(entry++, sum);                                                        \
            });                                                                                                \
            return entry == offsets[rows] ? status : LAUNCH_FAILED;                                            \
        });                                                                                                    \
    }
GEAM_OF(S, F32)
GEAM_OF(D, F64)

}  // extern "C"
