/* The wide layers, by Winograd's F(4 x 4, 2 x 2): 25 products for the 64 of a plain convolution.
 *
 * Sorted by the parity of their row and column, the big image's pixels form four images, which the
 * layer convolves with 2 x 2 weights at stride 1. Call their 4 cb channels the inputs. A tile is
 * 4 x 4 small pixels, and reads 5 x 5 pixels of each input. At each of 25 points,
 *
 *     u = B' big B,    m = A small A',    g = G w G'     (Lavin and Gray 2016, at 0, 1, -1, 2, inf)
 *
 * and each operation gets one of the three as a matrix product of the other two, and takes it back
 * through the transposed transform. Inputs are taken in groups whose g stays in the L2 cache.
 */
#include "kernels.h"

#define TILES 24     /* in one product */
#define WEIGHTS 4096 /* of a group, at each point */

/* Each transform of one axis, from and to vectors that lie `n` apart, and its transpose. */

INLINE void big_to_points(const vec *d, vec *u, int n) {
    vec t = d[3 * n] - d[n], s = d[3 * n] - d[2 * n];
    u[0] = 2 * (d[0] - d[2 * n]) + t;
    u[n] = s - 2 * d[n];
    u[2 * n] = 2 * (d[n] - d[2 * n]) + s;
    u[3 * n] = t;
    u[4 * n] = d[4 * n] - d[2 * n] - 2 * t;
}

INLINE void points_to_big(const vec *u, vec *d, int n) {
    vec t = u[0] + u[3 * n] - 2 * u[4 * n], s = u[n] + u[2 * n];
    d[0] = 2 * u[0];
    d[n] = 2 * (u[2 * n] - u[n]) - t;
    d[2 * n] = -2 * (u[0] + u[2 * n]) - (s + u[4 * n]);
    d[3 * n] = t + s;
    d[4 * n] = u[4 * n];
}

INLINE void small_to_points(const vec *y, vec *m, int n) {
    vec even = y[0] + y[2 * n], odd = y[n] + y[3 * n];
    m[0] = y[0];
    m[n] = even + odd;
    m[2 * n] = even - odd;
    m[3 * n] = y[0] + 2 * (y[n] + 2 * (y[2 * n] + 2 * y[3 * n]));
    m[4 * n] = y[3 * n];
}

INLINE void points_to_small(const vec *m, vec *y, int n) {
    vec even = m[n] + m[2 * n], odd = m[n] - m[2 * n];
    y[0] = m[0] + even + m[3 * n];
    y[n] = odd + 2 * m[3 * n];
    y[2 * n] = even + 4 * m[3 * n];
    y[3 * n] = odd + 8 * m[3 * n] + m[4 * n];
}

INLINE void weights_to_points(const vec *w, vec *g, int n) {
    g[0] = w[0] * 0.5f;
    g[n] = (w[0] + w[n]) * -0.5f;
    g[2 * n] = (w[n] - w[0]) * (1.0f / 6);
    g[3 * n] = (w[0] + 2 * w[n]) * (1.0f / 6);
    g[4 * n] = w[n];
}

INLINE void points_to_weights(const vec *g, vec *w, int n) {
    w[0] = (g[0] - g[n]) * 0.5f + (g[3 * n] - g[2 * n]) * (1.0f / 6);
    w[n] = g[4 * n] - g[n] * 0.5f + (g[2 * n] + 2 * g[3 * n]) * (1.0f / 6);
}

/* Both axes of a 5 x 5 array, in place, from `from` rows and columns to `to`. */
#define TRANSFORM(axis, v, from, to)                                         \
    do {                                                                     \
        vec half[25];                                                        \
        UNROLLED(int i = 0; i < from; i++) axis(v + 5 * i, half + 5 * i, 1); \
        UNROLLED(int j = 0; j < to; j++) axis(half + j, v + j, 5);           \
    } while (0)

#define EACH(side)                     \
    UNROLLED(int i = 0; i < side; i++) \
        UNROLLED(int j = 0; j < side; j++)

/* A matrix for each point. */
typedef struct {
    float *data;
    long row, point;
} Points;

INLINE void read_points(Points from, long row, long column, vec *v) {
    const float *first = from.data + row * from.row + column;
    UNROLLED(int i = 0; i < 25; i++, first += from.point) v[i] = AT(first);
}

INLINE void write_points(Points to, long row, long column, const vec *v) {
    float *first = to.data + row * to.row + column;
    UNROLLED(int i = 0; i < 25; i++, first += to.point) AT(first) = v[i];
}

/* What is being worked on: `count` tiles from `tile` on, and `inputs` inputs from `input` on. */
typedef struct {
    Layer l;
    long down, across; /* the tiles of an image */
    long tile, count, input, inputs, group;
    Points u, m, g;
} Block;

/* The odd cache line keeps a tile's 25 points from competing for one set of the cache. */
static Points points(long rows, long columns) {
    return (Points){NULL, columns, rows * columns + 16};
}

static int allocate(Block *b, const Layer *l, int transposed) {
    long group = MIN(4 * l->cb, WEIGHTS / l->cs < 32 ? 32 : WEIGHTS / l->cs / 32 * 32);
    *b = (Block){*l,
                 (l->height + 3) / 4,
                 (l->width + 3) / 4,
                 .group = group,
                 points(TILES, group),
                 points(TILES, l->cs),
                 transposed ? points(l->cs, group) : points(group, l->cs)};
    b->u.data = scratch(25 * (b->u.point + b->m.point + b->g.point));
    if (!b->u.data) return 0;
    b->m.data = b->u.data + 25 * b->u.point;
    b->g.data = b->m.data + 25 * b->m.point;
    return 1;
}

#define EACH_GROUP(b, first, end) \
    for (b.input = first; (b.inputs = MIN(b.group, (end) - b.input)) > 0; b.input += b.group)

#define EACH_BLOCK(b, first_image, end_image)        \
    for (b.tile = (first_image) * b.down * b.across; \
         (b.count = MIN(TILES, (end_image) * b.down * b.across - b.tile)) > 0; b.tile += TILES)

/* A tile's image, and the small pixel at its corner. */
typedef struct {
    long image, y, x;
} Corner;

INLINE Corner corner(const Block *b, long t) {
    unsigned tile = b->tile + t, row = tile / (unsigned)b->across;
    return (Corner){row / (unsigned)b->down, row % (unsigned)b->down * 4,
                    tile % (unsigned)b->across * 4};
}

/* A tile's pixel (i, j) lies at `at + i * row + j * column`, if it is inside the image. */
typedef struct {
    long at, row, column;
    int top, left, bottom, right; /* the first that are inside, and the first that are not */
} Window;

INLINE int inside(Window w, int i, int j) {
    return (i || !w.top) && (j || !w.left) && i < w.bottom && j < w.right;
}

INLINE Window small_window(const Layer *l, Corner c) {
    return (Window){((c.image * l->height + c.y) * l->width + c.x) * l->cs,
                    l->width * l->cs, l->cs, .bottom = MIN(4, l->height - c.y),
                    .right = MIN(4, l->width - c.x)};
}

INLINE Window big_window(const Layer *l, Corner c, int parity) {
    int py = parity / 2, px = parity % 2;
    long y = 2 * c.y - 1 + py, x = 2 * c.x - 1 + px;
    return (Window){((c.image * 2 * l->height + y) * 2 * l->width + x) * l->cb,
                    4 * l->width * l->cb,
                    2 * l->cb,
                    y < 0,
                    x < 0,
                    MIN(5, l->height - c.y + !py),
                    MIN(5, l->width - c.x + !px)};
}

INLINE vec pixel(const float *image, Window w, int i, int j, long channel) {
    return inside(w, i, j) ? AT(image + (w.at + i * w.row + j * w.column + channel)) : (vec){0};
}

/* The block's inputs, a vector at a time: `k` counts them, and `channel` is the big image's. */
#define EACH_INPUT(b, c)                                                                       \
    for (long k = 0, parity = b->input / b->l.cb, channel = b->input % b->l.cb; k < b->inputs; \
         parity++, channel = 0)                                                                \
        for (Window window = big_window(&b->l, c, parity); channel < b->l.cb && k < b->inputs; \
             channel += V, k += V)

static void read_big(const Block *restrict b) {
    for (long t = 0; t < b->count; t++) {
        Corner c = corner(b, t);
        EACH_INPUT(b, c) {
            vec v[25];
            EACH(5) v[5 * i + j] = pixel(b->l.big, window, i, j, channel);
            TRANSFORM(big_to_points, v, 5, 5);
            write_points(b->u, t, k, v);
        }
    }
}

/* A tile's last row and column are also its neighbours' first. The last to come finishes them. */
static void write_big(const Block *restrict b) {
    const Layer l = b->l;
    for (long t = 0; t < b->count; t++) {
        Corner c = corner(b, t);
        int lowest = c.y + 4 >= l.height, rightmost = c.x + 4 >= l.width;
        EACH_INPUT(b, c) {
            vec v[25], bias = l.bias ? AT(l.bias + channel) : (vec){0};
            read_points(b->u, t, k, v);
            TRANSFORM(points_to_big, v, 5, 5);
            EACH(5)
                if (inside(window, i, j)) {
                    long at = window.at + i * window.row + j * window.column + channel;
                    int first = (i || !c.y) && (j || !c.x),
                        last = (i < 4 || lowest) && (j < 4 || rightmost);
                    vec sum = v[5 * i + j] + (first ? bias : AT(l.big + at));
                    AT(l.big + at) = last ? finish(sum, l.relu, l.gate, at) : sum;
                }
        }
    }
}

static void read_small(const Block *restrict b) {
    for (long t = 0; t < b->count; t++) {
        Window window = small_window(&b->l, corner(b, t));
        for (long channel = 0; channel < b->l.cs; channel += V) {
            vec v[25];
            EACH(4) v[5 * i + j] = pixel(b->l.small, window, i, j, channel);
            TRANSFORM(small_to_points, v, 4, 5);
            write_points(b->m, t, channel, v);
        }
    }
}

/* Adds this group's share. */
static void write_small(const Block *restrict b) {
    const Layer l = b->l;
    int first = b->input == 0, last = b->input + b->inputs == 4 * l.cb;
    for (long t = 0; t < b->count; t++) {
        Window window = small_window(&l, corner(b, t));
        for (long channel = 0; channel < l.cs; channel += V) {
            vec v[25], bias = l.bias ? AT(l.bias + channel) : (vec){0};
            read_points(b->m, t, channel, v);
            TRANSFORM(points_to_small, v, 5, 4);
            EACH(4)
                if (inside(window, i, j)) {
                    long at = window.at + i * window.row + j * window.column + channel;
                    vec sum = v[5 * i + j] + (first ? bias : AT(l.small + at));
                    AT(l.small + at) = last ? finish(sum, l.relu, l.gate, at) : sum;
                }
        }
    }
}

/* Which of the weights' 4 x 4 x cb an input has, at (i, j) of its 2 x 2. */
INLINE long tap(const Block *b, long k, int i, int j) {
    long parity = (b->input + k) / b->l.cb, channel = (b->input + k) % b->l.cb;
    return ((parity / 2 + 2 * i) * 4 + parity % 2 + 2 * j) * b->l.cb + channel;
}

static void read_weights(const Block *restrict b) {
    for (long k = 0; k < b->inputs; k++)
        for (long channel = 0; channel < b->l.cs; channel += V) {
            vec v[25];
            EACH(2) v[5 * i + j] = AT(b->l.w + tap(b, k, i, j) * b->l.cs + channel);
            TRANSFORM(weights_to_points, v, 2, 5);
            write_points(b->g, k, channel, v);
        }
}

static void read_transposed_weights(const Block *restrict b) {
    for (long channel = 0; channel < b->l.cs; channel++)
        for (long k = 0; k < b->inputs; k += V) {
            vec v[25];
            EACH(2) v[5 * i + j] = AT(b->l.w + channel * 16 * b->l.cb + tap(b, k, i, j));
            TRANSFORM(weights_to_points, v, 2, 5);
            write_points(b->g, channel, k, v);
        }
}

static void write_weights(const Block *restrict b) {
    for (long k = 0; k < b->inputs; k++)
        for (long channel = 0; channel < b->l.cs; channel += V) {
            vec v[25];
            read_points(b->g, k, channel, v);
            TRANSFORM(points_to_weights, v, 5, 2);
            EACH(2) AT(b->l.w + tap(b, k, i, j) * b->l.cs + channel) = v[5 * i + j];
        }
}

/* About the part of an array of images that this block (0) or the next (1) covers. */
static Range covered(const Block *b, const float *array, long floats_per_small_pixel, int block) {
    long all = b->l.batch * b->down, floats = b->l.height * b->l.width * floats_per_small_pixel;
    long first = MIN(all, (b->tile + block * TILES + b->across - 1) / b->across) * floats / b->down;
    long end =
        MIN(all, (b->tile + (block + 1) * TILES + b->across - 1) / b->across) * floats / b->down;
    return array ? (Range){array + first, end - first} : (Range){0};
}

/* c = a b at each point, or c += a' b if the sum is `over_tiles`. The transforms would wait for
 * memory, so these fetch the three ranges that they will need. */
static void products(Points c, Points a, Points b, long rows, long columns, long depth,
                     int over_tiles, Range ahead[3]) {
    long share = (ahead[0].floats + ahead[1].floats + ahead[2].floats) / 23 + 1;
    for (int i = 0, r = 0; i < 25; i++) {
        while (r < 2 && !ahead[r].floats) r++;
        Range part = {ahead[r].first, MIN(share, ahead[r].floats)};
        if (part.floats) ahead[r].first += part.floats, ahead[r].floats -= part.floats;
        float *out = c.data + i * c.point;
        multiply(&(Product){rows, columns, depth, 1, a.data + i * a.point, over_tiles ? 1 : a.row,
                            over_tiles ? a.row : 1, 0, b.data + i * b.point, b.row, out, c.row,
                            over_tiles ? out : NULL, c.row, .ahead = part});
    }
}

int winograd_down(const void *job, long part, long parts) {
    const Layer *l = job;
    Block b;
    if (!allocate(&b, l, 0)) return 0;
    EACH_GROUP(b, 0, 4 * l->cb) {
        read_weights(&b);
        EACH_BLOCK(b, l->batch * part / parts, l->batch * (part + 1) / parts) {
            read_big(&b);
            Range ahead[3] = {covered(&b, l->big, 4 * l->cb, 1), covered(&b, l->small, l->cs, 0),
                              covered(&b, l->gate, l->cs, 0)};
            products(b.m, b.u, b.g, b.count, l->cs, b.inputs, 0, ahead);
            write_small(&b);
        }
    }
    free(b.u.data);
    return 1;
}

int winograd_up(const void *job, long part, long parts) {
    const Layer *l = job;
    Block b;
    if (!allocate(&b, l, 1)) return 0;
    EACH_GROUP(b, 0, 4 * l->cb) {
        read_transposed_weights(&b);
        EACH_BLOCK(b, l->batch * part / parts, l->batch * (part + 1) / parts) {
            read_small(&b);
            Range ahead[3] = {covered(&b, l->small, l->cs, 1), covered(&b, l->big, 4 * l->cb, 0),
                              covered(&b, l->gate, 4 * l->cb, 0)};
            products(b.u, b.m, b.g, b.count, b.inputs, l->cs, 0, ahead);
            write_big(&b);
        }
    }
    free(b.u.data);
    return 1;
}

/* The parts share out the inputs, so that each sum over the batch keeps its order. */
int winograd_weight_gradient(const void *job, long part, long parts) {
    const Layer *l = job;
    Block b;
    if (!allocate(&b, l, 0)) return 0;
    long vectors = 4 * l->cb / V, summed = 0;
    EACH_GROUP(b, vectors * part / parts * V, vectors * (part + 1) / parts * V) {
        memset(b.g.data, 0, 25 * b.g.point * sizeof(float));
        EACH_BLOCK(b, 0, l->batch) {
            read_big(&b);
            read_small(&b);
            for (; b.input == 0 && (summed + 1) * b.down * b.across <= b.tile + b.count; summed++)
                sum_pixels(l, summed);
            Range ahead[3] = {covered(&b, l->small, l->cs, 1), covered(&b, l->big, 4 * l->cb, 1)};
            products(b.g, b.u, b.m, b.inputs, l->cs, b.count, 1, ahead);
        }
        write_weights(&b);
    }
    free(b.u.data);
    return 1;
}
