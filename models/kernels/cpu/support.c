/* Memory, copies and threads. */
#include <pthread.h>

#include "kernels.h"

float *scratch(long floats) {
    void *room;
    return posix_memalign(&room, 64, floats * sizeof(float)) ? NULL : room;
}

void add(float *to, const float *from, long floats) {
    long i = 0;
    for (; i + V <= floats; i += V) AT(to + i) += AT(from + i);
    for (; i < floats; i++) to[i] += from[i];
}

/* The lanes of two vectors in turn, from lane n on. */
#define PAIRS_4(n) n, n + V, n + 1, n + 1 + V
#define PAIRS_8(n) PAIRS_4(n), PAIRS_4(n + 2)
#define PAIRS_16(n) PAIRS_8(n), PAIRS_8(n + 4)
#define PAIRS_OF(lanes, n) PAIRS_##lanes(n)
#define PAIRS(lanes, n) PAIRS_OF(lanes, n)
#ifdef __clang__
#define ZIP(a, b, n) __builtin_shufflevector(a, b, PAIRS(V, n))
#else
#define ZIP(a, b, n) __builtin_shuffle(a, b, (mask){PAIRS(V, n)})
#endif

INLINE void transpose_square(float *to, long to_row, const float *from, long from_row) {
    vec rows[V], zipped[V];
    UNROLLED(int i = 0; i < V; i++) rows[i] = AT(from + i * from_row);
    UNROLLED(int round = 0; round < (V == 16 ? 4 : V == 8 ? 3 : 2); round++) {
        UNROLLED(int i = 0; i < V / 2; i++) {
            zipped[2 * i] = ZIP(rows[i], rows[i + V / 2], 0);
            zipped[2 * i + 1] = ZIP(rows[i], rows[i + V / 2], V / 2);
        }
        UNROLLED(int i = 0; i < V; i++) rows[i] = zipped[i];
    }
    UNROLLED(int i = 0; i < V; i++) AT(to + i * to_row) = rows[i];
}

/* Sixteen rows at a time, which fill a cache line of `to`. */
void transpose(float *to, long to_row, const float *from, long from_row, long rows, long columns) {
    long whole_rows = rows / V * V, whole_columns = columns / V * V;
    for (long top = 0; top < whole_rows; top += 16)
        for (long j = 0; j < whole_columns; j += V)
            for (long i = top; i < MIN(top + 16, whole_rows); i += V)
                transpose_square(to + j * to_row + i, to_row, from + i * from_row + j, from_row);
    for (long i = 0; i < rows; i++)
        for (long j = i < whole_rows ? whole_columns : 0; j < columns; j++)
            to[j * to_row + i] = from[i * from_row + j];
}

typedef struct {
    Work *work;
    const void *job;
    long part, parts;
    int done, threaded;
    pthread_t thread;
} Share;

static void *take(void *given) {
    Share *share = given;
    share->done = share->work(share->job, share->part, share->parts);
    return NULL;
}

#ifndef PRODUCTS_OF_A_THREAD
#define PRODUCTS_OF_A_THREAD 8000000
#endif

/* A new thread inherits the caller's setting for denormal numbers, which a pool's would not. */
int share_out(Work *work, const void *job, long threads, long products) {
    long parts = MIN(threads, 1 + products / PRODUCTS_OF_A_THREAD);
    Share shares[parts];
    for (long part = 0; part < parts; part++) {
        Share *share = shares + part;
        *share = (Share){work, job, part, parts};
        share->threaded = part && !pthread_create(&share->thread, NULL, take, share);
    }
    int done = 1;
    for (Share *share = shares; share < shares + parts; share++) {
        if (share->threaded) pthread_join(share->thread, NULL);
        else take(share);
        done &= share->done;
    }
    return done;
}
