// From the sorted, distinct entries of a matrix to its row offsets and columns.

// With 2 sparse dimensions, an entry is one value. With 1 it is a row, and with none the whole matrix.
KERNEL compress_rows(const u32* __restrict__ coordinates, u32 entries, u32 sparse_dim, u32 rows,
                     u32 cols, u32 nnz, u32* __restrict__ indptr, u32* __restrict__ indices) {
    const u32 i = global_thread();
    if (i < nnz) indices[i] = sparse_dim == 2 ? coordinates[entries + i] : i % cols;
    if (i > rows) return;
    const auto is_in_or_after_row = [&](u32 entry) { return coordinates[entry] >= i; };
    const u32 before = sparse_dim == 0 ? i * entries : first_where(0, entries, is_in_or_after_row);
    indptr[i] = sparse_dim == 2 ? before : before * cols;
}

// The inverse, for a matrix with any order in its rows.
KERNEL expand_rows(const u32* __restrict__ indptr, const u32* __restrict__ indices, u32 rows, u32 nnz,
                   u32* __restrict__ coordinates) {
    const u32 entry = global_thread();
    if (entry >= nnz) return;
    coordinates[entry] = row_of(indptr, rows, entry);
    coordinates[nnz + entry] = indices[entry];
}
