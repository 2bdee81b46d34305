/* What the CPU kernels share. All arrays are float32.
 *
 * The code uses the vector extensions of GCC and Clang, and no intrinsics. The build defines V, the
 * floats of a vector. No result depends on the number of threads, or on where an array lies.
 * Python passes arrays, longs and doubles, and is returned 0 if memory ran out.
 */
#include <stdlib.h>
#include <string.h>

typedef float vec __attribute__((vector_size(4 * V), aligned(4), may_alias));
typedef int mask __attribute__((vector_size(4 * V)));

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__ /* which would take a count for an order to unroll before it knows the bounds */
#define UNROLLED _Pragma("clang loop unroll(full)") for
#else
#define UNROLLED _Pragma("GCC unroll 32") for
#endif
#define AT(pointer) (*(vec *)(pointer))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

INLINE vec zero_where(mask test, vec value) { return (vec)((mask)value & ~test); }

INLINE float total(vec value) {
    float lanes[V];
    AT(lanes) = value;
    UNROLLED(int half = V / 2; half; half /= 2)
        UNROLLED(int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    return lanes[0];
}

/* A ReLU, and the gradient of one whose output was `gate`. A NaN gets through, as in torch. */
INLINE vec finish(vec value, long relu, const float *gate, long at) {
    if (relu) value = zero_where(value <= 0, value);
    return gate ? zero_where(AT(gate + at) <= 0, value) : value;
}

INLINE float finish_one(float value, long relu, const float *gate, long at) {
    return (relu && value <= 0) || (gate && gate[at] <= 0) ? 0 : value;
}

/* product.c */

typedef struct {
    const float *first;
    long floats;
} Range;

/* c = finish(start + a b). The columns of b and c are contiguous, and a multiple of V.
 * The sum runs over `stretches` stretches of `depth` terms, which lie `a_stretch` apart in a. */
typedef struct {
    long rows, columns, depth, stretches;
    const float *a;
    long a_row, a_term, a_stretch;
    const float *b;
    long b_term;
    float *c;
    long c_row;
    const float *start; /* NULL for zeros */
    long start_row;     /* 0 for a bias */
    long relu;
    const float *gate; /* laid out as c */
    Range ahead;       /* is fetched into the cache meanwhile, for whatever comes next */
} Product;

void multiply(const Product *product);

/* support.c */

/* So many floats, aligned to a cache line, or NULL. */
float *scratch(long floats);

void add(float *to, const float *from, long floats);

/* to[j][i] = from[i][j]. Their rows lie so many floats apart. */
void transpose(float *to, long to_row, const float *from, long from_row, long rows, long columns);

/* Does one of so many parts of a job. */
typedef int Work(const void *job, long part, long parts);

/* On so many threads at most, as far as a job with so many products is worth starting them. */
int share_out(Work *work, const void *job, long threads, long products);

/* sparse.c */

/* Whether no more than about `most` of these floats are other than zero. */
int at_most_lit(const float *a, long size, long most);

/* The same bits as `multiply`, of one stretch with contiguous terms, and no start or ReLU. */
int multiply_sparse(const Product *product);

/* convolution.c, image.c and winograd.c */

/* A 4 x 4, stride-2, padding-1 layer between `big` [batch, 2 height, 2 width, cb] and `small`
 * [batch, height, width, cs]. `w` is [4, 4, cb, cs], or [cs, 4, 4, cb] for `up`.
 * An operation writes one of the three. */
typedef struct {
    long batch, height, width, cs, cb;
    float *big, *small, *w;
    const float *bias, *gate;
    long relu;
    float *sums; /* [16, channels], towards the gradient of the bias */
    long up;     /* whether the bias is the big image's */
} Layer;

/* Adds an image to `sums`. The first part of a weight gradient does so while it is in the cache. */
void sum_pixels(const Layer *layer, long image);

Work image_down, image_up, image_weight_gradient;
Work winograd_down, winograd_up, winograd_weight_gradient;
