/* A dense layer on input that is mostly zeros, as sprites are. Leaving them out of a sum changes
 * none of its bits. */
#include "kernels.h"

/* Whether at most an eighth of x is not zero, and the layer is large enough to gain from that. */
int is_sparse(const float *x, long batch, long in, long out) {
    long size = batch * in, lit = 0;
    if (out % V || in < 256 || batch < 32) return 0;
    for (long i = 0; i + 64 * V <= size && lit <= size / 8; i += 64 * V) {
        mask counts = {0};
        for (long j = i; j < i + 64 * V; j += V) counts -= AT(x + j) != 0;
        lit += total(__builtin_convertvector(counts, vec));
    }
    return lit <= size / 8;
}

/* The places of the floats that are not zero, and how many there are. */
static long lit_places(const float *x, long count, int *places) {
    long found = 0;
    for (long i = 0; i < count; i += V) {
        if (i + V <= count && total(__builtin_convertvector(AT(x + i) != 0, vec)) == 0) continue;
        for (long j = i; j < MIN(i + V, count); j++) places[found] = j, found += x[j] != 0;
    }
    return found;
}

INLINE void add_rows(float *c, const float *a, const int *places, long count, const float *b,
                     long b_row, const int vectors) {
    vec sum[8] = {0};
    for (long n = 0; n < count; n++)
        UNROLLED(int v = 0; v < vectors; v++)
            sum[v] += a[places[n]] * AT(b + places[n] * b_row + v * V);
    UNROLLED(int v = 0; v < vectors; v++) AT(c + v * V) = sum[v];
}

/* c = a b, for one row a [depth] that is mostly zeros. `places` has room for depth + 1. */
static void sparse_row(float *c, const float *a, long depth, const float *b, long b_row,
                       long columns, int *places) {
    long count = lit_places(a, depth, places), j = 0;
    for (; j + 8 * V <= columns; j += 8 * V) add_rows(c + j, a, places, count, b + j, b_row, 8);
    for (; j < columns; j += V) add_rows(c + j, a, places, count, b + j, b_row, 1);
}

int sparse_dense(long batch, long in, long out, const float *x, const float *w, const float *bias,
                 long relu, float *y) {
    long row = out + 16;
    float *across = scratch(in * row + in + 1);
    if (!across) return 0;
    transpose(across, row, w, in, out, in);
    for (long i = 0; i < batch; i++, y += out) {
        sparse_row(y, x + i * in, in, across, row, out, (int *)(across + in * row));
        for (long j = 0; j < out; j += V)
            AT(y + j) = finish(AT(y + j) + AT(bias + j), relu, NULL, 0);
    }
    free(across);
    return 1;
}

/* Sixteen columns of dw at a time. */
int sparse_weight_gradient(long batch, long in, long out, const float *x, const float *dy,
                           float *dw) {
    float *found = scratch(16 * (out + batch) + batch + 1);
    if (!found) return 0;
    float *across = found + 16 * out;
    for (long k = 0; k < in; k += 16) {
        long count = MIN(16, in - k);
        transpose(across, batch, x + k, in, batch, count);
        for (long i = 0; i < count; i++)
            sparse_row(found + i * out, across + i * batch, batch, dy, out, out,
                       (int *)(across + 16 * batch));
        transpose(dw + k, in, found, out, count, out);
    }
    free(found);
    return 1;
}
