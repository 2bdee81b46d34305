/* The three operations of a dense layer from x [batch, in] to y [batch, out], with w [out, in].
 * Unlike a BLAS, they use the weights where they lie: copying them is a cost that a small batch
 * does not repay. */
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

/* Whether leaving out the zeros of `a` pays in a product with so many columns. */
static int is_sparse(const float *a, long size, long columns, long one_in) {
    return size >= 4096 && columns >= 8 * V && columns % V == 0 &&
           at_most_lit(a, size, size / one_in);
}

/* This one has to copy the weights, so it needs a larger batch, and more zeros. */
static int sparse_dense(long batch, long in, long out, const float *x, const float *w,
                        const float *bias, long relu, float *y) {
    float *across = scratch(in * (out + 16));
    if (!across) return 0;
    transpose(across, out + 16, w, in, out, in);
    int done =
        multiply_sparse(&(Product){batch, out, in, 1, x, in, 1, 0, across, out + 16, y, out});
    for (long i = 0; i < batch * out; i += out)
        for (long j = 0; j < out; j += V)
            AT(y + i + j) = finish(AT(y + i + j) + AT(bias + j), relu, NULL, 0);
    free(across);
    return done;
}

/* As y' = w x', so that a vector's lanes are rows of the batch. */
int dense(long batch, long in, long out, const float *x, const float *w, const float *bias,
          long relu, float *y, long threads) {
    if (batch >= 32 && is_sparse(x, batch * in, out, 8))
        return sparse_dense(batch, in, out, x, w, bias, relu, y);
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
    Product p = {batch, in, out, 1,  dy, out,          1,
                 0,     w,  in,  dx, in, .gate = gate, .ahead = {w, in * out}};
    return is_sparse(dy, batch * out, in, 3) ? multiply_sparse(&p) : any_product(p, threads);
}

int dense_weight_gradient(long batch, long in, long out, const float *x, const float *dy, float *dw,
                          float *bias, long threads) {
    memset(bias, 0, out * sizeof(float));
    for (long i = 0; i < batch; i++) add(bias, dy + i * out, out);
    Product p = {out, in, batch, 1, dy, 1, out, 0, x, in, dw, in, .ahead = {dw, in * out}};
    if (!is_sparse(dy, batch * out, in, 3)) return any_product(p, threads);
    float *across = scratch(out * batch);
    if (!across) return 0;
    transpose(across, batch, dy, out, batch, out);
    p.a = across, p.a_row = batch, p.a_term = 1;
    int done = multiply_sparse(&p);
    free(across);
    return done;
}
