/* Products with a matrix that is mostly zeros, as sprites are, and the gradients behind a trained
 * ReLU. Leaving zeros out of a sum changes none of its bits. */
#include "kernels.h"

INLINE long lit(vec value) { return -total(__builtin_convertvector(value != 0, vec)); }

int at_most_lit(const float *a, long size, long most) {
    for (long i = 0; i + 64 * V <= size && most >= 0; i += 64 * V) {
        mask counts = {0};
        for (long j = i; j < i + 64 * V; j += V) counts += AT(a + j) != 0;
        most += total(__builtin_convertvector(counts, vec));
    }
    return most >= 0;
}

/* The places of the floats that are not zero, and how many there are. */
static long lit_places(const float *a, long count, int *places) {
    long found = 0;
    for (long i = 0; i < count; i += V) {
        if (i + V <= count && !lit(AT(a + i))) continue;
        for (long j = i; j < MIN(i + V, count); j++) places[found] = j, found += a[j] != 0;
    }
    return found;
}

INLINE void tile(const Product *p, long row, long column, const int *places, long count,
                 const int vectors) {
    vec sum[8] = {0};
    const float *a = p->a + row * p->a_row;
    for (long n = 0; n < count; n++) {
        const float *b = p->b + places[n] * p->b_term + column;
        UNROLLED(int v = 0; v < vectors; v++) sum[v] += a[places[n]] * AT(b + v * V);
    }
    long at = row * p->c_row + column;
    UNROLLED(int v = 0; v < vectors; v++)
        AT(p->c + at + v * V) = finish(sum[v], 0, p->gate, at + v * V);
}

int multiply_sparse(const Product *p) {
    int *places = malloc((p->depth + 1) * sizeof(int));
    if (!places) return 0;
    for (long row = 0; row < p->rows; row++) {
        long count = lit_places(p->a + row * p->a_row, p->depth, places), column = 0;
        for (; column + 8 * V <= p->columns; column += 8 * V)
            tile(p, row, column, places, count, 8);
        for (; column < p->columns; column += V) tile(p, row, column, places, count, 1);
    }
    free(places);
    return 1;
}
