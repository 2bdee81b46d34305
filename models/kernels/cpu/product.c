/* The matrix product in which every kernel spends most of its time. */
#include <stdint.h>

#include "kernels.h"

/* A tile's sums, two vectors of b and one of a must fit in the registers. */
#if defined __AVX512F__ || defined __aarch64__
#define ROWS 8
#else
#define ROWS 6
#endif

typedef struct {
    uintptr_t at, step;
} Fetch;

INLINE void tile(const Product *p, Fetch *fetch, long row, long column, const int rows,
                 const int vectors) {
    vec sum[ROWS][2];
    UNROLLED(int i = 0; i < rows; i++)
        UNROLLED(int v = 0; v < vectors; v++)
            sum[i][v] =
                p->start ? AT(p->start + (row + i) * p->start_row + column + v * V) : (vec){0};
    const long a_row = p->a_row, a_term = p->a_term, b_term = p->b_term;
    const float *b = p->b + column;
    for (long stretch = 0; stretch < p->stretches; stretch++) {
        const float *a = p->a + row * a_row + stretch * p->a_stretch;
        for (long left = p->depth; left; left--, a += a_term, b += b_term) {
            __builtin_prefetch((void *)(fetch->at += fetch->step), 0, 2);
            UNROLLED(int i = 0; i < rows; i++)
                UNROLLED(int v = 0; v < vectors; v++) sum[i][v] += a[i * a_row] * AT(b + v * V);
        }
    }
    float *c = p->c;
    const float *gate = p->gate;
    const long c_row = p->c_row, relu = p->relu, corner = row * c_row + column;
    if (relu || gate)
        UNROLLED(int i = 0; i < rows; i++)
            UNROLLED(int v = 0; v < vectors; v++)
                sum[i][v] = finish(sum[i][v], relu, gate, corner + i * c_row + v * V);
    UNROLLED(int i = 0; i < rows; i++)
        UNROLLED(int v = 0; v < vectors; v++) AT(c + corner + i * c_row + v * V) = sum[i][v];
}

INLINE void panel(const Product *p, Fetch *fetch, long column, const int vectors) {
    long row = 0;
    /* Eight rows are better as four and four than as six and two. */
    for (; p->rows - row >= ROWS && (ROWS == 8 || p->rows - row != 8); row += ROWS)
        tile(p, fetch, row, column, ROWS, vectors);
    for (; p->rows - row >= 4; row += 4) tile(p, fetch, row, column, 4, vectors);
    for (; row < p->rows; row++) tile(p, fetch, row, column, 1, vectors);
}

void multiply(const Product *p) {
    long turns =
        (p->rows + ROWS - 1) / ROWS * ((p->columns + V) / (2 * V)) * p->stretches * p->depth;
    Fetch fetch = {(uintptr_t)(p->ahead.floats ? p->ahead.first : p->b),
                   (p->ahead.floats * sizeof(float) + turns - 1) / turns};
    long column = 0;
    for (; column + 2 * V <= p->columns; column += 2 * V) panel(p, &fetch, column, 2);
    if (column < p->columns) panel(p, &fetch, column, 1);
}
