/* The layer next to the image, whose few channels leave nothing to save: plain convolutions. */
#include "kernels.h"

static long padded_row(const Layer *l) { return (2 * l->width + 2) * l->cb; }

static long padded_size(const Layer *l) { return (2 * l->height + 2) * padded_row(l); }

/* Room for one big image with a border of zeros, and for `more` floats after it. */
static float *bordered(const Layer *l, long more) {
    return calloc(padded_size(l) + more, sizeof(float));
}

/* So many rows of the small images, or of their gate, from this one on. */
static Range small_rows(const Layer *l, const float *array, long first, long rows) {
    long length = l->width * l->cs;
    return first + rows <= l->batch * l->height ? (Range){array + first * length, rows * length}
                                                : (Range){0};
}

static void pad(const Layer *l, long image, float *padded) {
    long row = 2 * l->width * l->cb;
    for (long y = 0; y < 2 * l->height; y++)
        memcpy(padded + (y + 1) * padded_row(l) + l->cb, l->big + (image * 2 * l->height + y) * row,
               row * sizeof(float));
}

int image_down(const void *job, long part, long parts) {
    const Layer *l = job;
    float *padded = bordered(l, 0);
    if (!padded) return 0;
    Product p = {l->width, l->cs, 4 * l->cb,      4,       .a_row = 2 * l->cb, 1, padded_row(l),
                 l->w,     l->cs, .c_row = l->cs, l->bias, .relu = l->relu};
    for (long image = l->batch * part / parts; image < l->batch * (part + 1) / parts; image++) {
        pad(l, image, padded);
        for (long y = 0; y < l->height; y++) {
            long at = (image * l->height + y) * l->width * l->cs;
            p.a = padded + 2 * y * padded_row(l), p.c = l->small + at;
            p.gate = l->gate ? l->gate + at : NULL;
            p.ahead = small_rows(l, l->gate ? l->gate : l->small, image * l->height + y + 2, 1);
            /* The product fetches only one range, so the output's next row is fetched here. */
            for (long i = 0; l->gate && y + 1 < l->height && i < l->width * l->cs; i += 16)
                __builtin_prefetch(p.c + l->width * l->cs + i, 0, 2);
            multiply(&p);
        }
    }
    free(padded);
    return 1;
}

/* The parts share out the four rows of the weights. */
int image_weight_gradient(const void *job, long part, long parts) {
    const Layer *l = job;
    float *padded = bordered(l, 4 * l->cb * l->cs);
    if (!padded) return 0;
    Product p = {4 * l->cb,         l->cs,           l->width,
                 l->height,         .a_row = 1,      2 * l->cb,
                 2 * padded_row(l), .b_term = l->cs, .c_row = l->cs};
    long size = 4 * l->cb * l->cs;
    p.c = padded + padded_size(l);
    for (long image = 0; image < l->batch; image++) {
        pad(l, image, padded);
        for (long ky = 4 * part / parts; ky < 4 * (part + 1) / parts; ky++) {
            p.a = padded + ky * padded_row(l);
            p.b = l->small + image * l->height * l->width * l->cs;
            p.ahead = small_rows(l, l->small, (image + 1) * l->height + ky * l->height / 4,
                                 l->height / 4);
            multiply(&p);
            if (image) add(l->w + ky * size, p.c, size);
            else memcpy(l->w + ky * size, p.c, size * sizeof(float));
        }
        if (part == 0) sum_pixels(l, image);
    }
    free(padded);
    return 1;
}

/* A row of the big image, from the 4 x 4 patches of the two rows of small pixels that reach it.
 * `upper` and `lower` point at its row of the patch before the first, which is zeros. */
INLINE void overlay(const float *restrict upper, const float *restrict lower, const float *bias,
                    float *restrict row, long width, const long cb) {
    for (long x = 0; x <= width; x++, upper += 16 * cb, lower += 16 * cb, row += 2 * cb)
        UNROLLED(long i = 0; i < 8; i++)
            if (i < 2 * cb)
                row[i] = bias[i] + (upper[2 * cb + i] + lower[2 * cb + i]) +
                         (upper[16 * cb + i] + lower[16 * cb + i]);
}

int image_up(const void *job, long part, long parts) {
    const Layer *l = job;
    const long cb = l->cb, patch = 16 * cb, patches = (l->width + 2) * patch,
               length = 2 * l->width * cb;
    float *rows = calloc(3 * patches + padded_row(l), sizeof(float)), bias[8];
    if (!rows) return 0;
    float *none = rows + 2 * patches, *row = none + patches;
    for (long i = 0; i < 2 * cb; i++) bias[i] = l->bias ? l->bias[i % cb] : 0;
    Product p = {l->width, patch, l->cs, 1, .a_row = l->cs, 1, .b = l->w, patch, .c_row = patch};
    for (long image = l->batch * part / parts; image < l->batch * (part + 1) / parts; image++)
        for (long y = 0; y <= l->height; y++) {
            float *upper = y ? rows + (y - 1) % 2 * patches : none;
            float *lower = y < l->height ? rows + y % 2 * patches : none;
            if (y < l->height) {
                p.a = l->small + (image * l->height + y) * l->width * l->cs, p.c = lower + patch;
                p.ahead = small_rows(l, l->small, image * l->height + y + 2, 1);
                multiply(&p);
            }
            for (long ky = !y; ky < 2 - (y == l->height); ky++) {
                const float *above = upper + (ky + 2) * 4 * cb, *below = lower + ky * 4 * cb;
                if (cb == 1) overlay(above, below, bias, row, l->width, 1);
                else if (cb == 3) overlay(above, below, bias, row, l->width, 3);
                else overlay(above, below, bias, row, l->width, cb);
                long at = (image * 2 * l->height + 2 * y - 1 + ky) * length;
                memcpy(l->big + at, row + cb, length * sizeof(float));
                for (long i = at; (l->relu || l->gate) && i < at + length; i++)
                    l->big[i] = finish_one(l->big[i], l->relu, l->gate, i);
            }
        }
    free(rows);
    return 1;
}
