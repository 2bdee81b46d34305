/* The three operations of a dense layer from x [batch, in] to y [batch, out], with w [out, in].
 * Unlike a BLAS, they never copy the weights, which a small batch does not repay. */
#include "kernels.h"

static int some_rows(const void *job, long part, long parts) {
    Product p = *(const Product *)job;
    long tiles = (p.rows + 7) / 8, first = tiles * part / parts * 8;
    p.rows = MIN(p.rows, tiles * (part + 1) / parts * 8) - first;
    p.a += first * p.a_row, p.c += first * p.c_row;
    if (p.gate) p.gate += first * p.c_row;
    if (parts > 1) p.ahead.floats = 0;
    if (p.rows > 0) multiply(&p);
    return 1;
}

/* Columns past the last whole vector are copied out into one. */
static int any_product(Product p, long threads) {
    long spare = p.columns % V, whole = p.columns -= spare;
    if (whole) share_out(some_rows, &p, threads, p.rows * whole * p.depth);
    if (!spare) return 1;
    float *b = calloc((p.depth + p.rows) * V, sizeof(float));
    if (!b) return 0;
    float *c = b + p.depth * V;
    for (long k = 0; k < p.depth; k++)
        memcpy(b + k * V, p.b + k * p.b_term + whole, spare * sizeof(float));
    multiply(&(Product){p.rows, V, p.depth, 1, p.a, p.a_row, p.a_term, 0, b, V, c, V});
    for (long i = 0; i < p.rows; i++)
        for (long j = 0, at = i * p.c_row + whole; j < spare; j++, at++)
            p.c[at] = finish_one(c[i * V + j], 0, p.gate, at);
    free(b);
    return 1;
}

/* As y' = w x', so that a vector's lanes are rows of the batch. */
int dense(long batch, long in, long out, const float *x, const float *w, const float *bias,
          long relu, float *y, long threads) {
    if (is_sparse(x, batch, in, out)) return sparse_dense(batch, in, out, x, w, bias, relu, y);
    long lanes = (batch + V - 1) / V * V;
    float *across = scratch((in + out) * lanes);
    if (!across) return 0;
    if (lanes > batch) memset(across, 0, in * lanes * sizeof(float));
    transpose(across, lanes, x, in, batch, in);
    float *c = across + in * lanes;
    any_product(
        (Product){out, lanes, in, 1, w, in, 1, 0, across, lanes, c, lanes, .ahead = {w, in * out}},
        threads);
    for (long i = 0; i < out; i++)
        for (long j = i * lanes; j < (i + 1) * lanes; j += V)
            AT(c + j) = finish(AT(c + j) + bias[i], relu, NULL, 0);
    transpose(y, out, c, lanes, out, batch);
    free(across);
    return 1;
}

int dense_input_gradient(long batch, long in, long out, const float *dy, const float *w,
                         const float *gate, float *dx, long threads) {
    return any_product((Product){batch, in, out, 1, dy, out, 1, 0, w, in, dx, in, .gate = gate,
                                 .ahead = {w, in * out}},
                       threads);
}

int dense_weight_gradient(long batch, long in, long out, const float *x, const float *dy, float *dw,
                          float *bias, long threads) {
    memset(bias, 0, out * sizeof(float));
    for (long i = 0; i < batch; i++) add(bias, dy + i * out, out);
    if (is_sparse(x, batch, in, out)) return sparse_weight_gradient(batch, in, out, x, dy, dw);
    return any_product(
        (Product){out, in, batch, 1, dy, 1, out, 0, x, in, dw, in, .ahead = {dw, in * out}},
        threads);
}
