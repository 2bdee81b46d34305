/* The three operations of a `Layer`. Its weights come and go in torch's layout, [cs, cb, 4, 4].
 * cs is a multiple of 16. So is cb, unless the big image is a picture. */
#include <math.h>

#include "kernels.h"

static int run(Work *work, const Layer *l, long threads) {
    return share_out(work, l, threads, l->batch * l->height * l->width * 16 * l->cb * l->cs);
}

/* Whether these rows and columns of an image are all zero, as far as they are inside it. */
static int blank(const float *image, long height, long width, long channels, long top, long left,
                 long side) {
    for (long y = top < 0 ? 0 : top; y < MIN(top + side, height); y++)
        for (long i = left < 0 ? 0 : left * channels; i < MIN(left + side, width) * channels; i++)
            if (image[y * width * channels + i] != 0) return 0;
    return 1;
}

/* Winograd's transforms leave rounding where an output should be exactly its bias. While biases are
 * zero, as at a run's first step, that would open half of the ReLUs on a black background. */
static void restore_zeros(const Layer *l, long up) {
    long from = up ? l->cs : l->cb, to = up ? l->cb : l->cs, zeros = 0;
    for (long c = 0; l->bias && c < to; c++) zeros += l->bias[c] == 0;
    if (l->cb % 16 || !zeros) return;
    long height = l->height << !up, width = l->width << !up;
    const float *image = up ? l->small : l->big;
    float *out = up ? l->big : l->small;
    for (long n = 0; n < l->batch; n++, image += height * width * from)
        for (long y = 0; y < l->height << up; y++)
            for (long x = 0; x < l->width << up; x++, out += to) {
                long top = up ? (y + 1) / 2 - 1 : 2 * y - 1,
                     left = up ? (x + 1) / 2 - 1 : 2 * x - 1;
                if (!blank(image, height, width, from, top, left, up ? 2 : 4)) continue;
                for (long c = 0; c < to; c++)
                    if (l->bias[c] == 0 && !isnan(out[c])) out[c] = 0;
            }
}

int down(long batch, long height, long width, long cs, long cb, float *big, const float *w,
         const float *bias, const float *gate, long relu, float *small, long threads) {
    Layer l = {batch, height, width, cs, cb, big, small, scratch(16 * cb * cs), bias, gate, relu};
    if (!l.w) return 0;
    for (long c = 0; c < cb; c++) transpose(l.w + c * cs, cb * cs, w + 16 * c, 16 * cb, cs, 16);
    int done = run(cb % 16 ? image_down : winograd_down, &l, MIN(threads, batch));
    restore_zeros(&l, 0);
    free(l.w);
    return done;
}

int up(long batch, long height, long width, long cs, long cb, float *small, const float *w,
       const float *bias, const float *gate, long relu, float *big, long threads) {
    Layer l = {batch, height, width, cs, cb, big, small, scratch(16 * cb * cs), bias, gate, relu};
    if (!l.w) return 0;
    for (long c = 0; c < cs; c++) transpose(l.w + c * 16 * cb, cb, w + c * 16 * cb, 16, cb, 16);
    int done = run(cb % 16 ? image_up : winograd_up, &l, MIN(threads, batch));
    restore_zeros(&l, 1);
    free(l.w);
    return done;
}

void sum_pixels(const Layer *l, long image) {
    long channels = l->up ? l->cb : l->cs, size = (l->up ? 4 : 1) * l->height * l->width * channels;
    const float *pixels = (l->up ? l->big : l->small) + image * size;
    for (long i = 0; i < size; i += 16 * channels)
        add(l->sums, pixels + i, MIN(16 * channels, size - i));
}

/* And the gradient of the bias, which is the sum of the big image if `up`, else of the small. */
int weight_gradient(long batch, long height, long width, long cs, long cb, float *big, float *small,
                    long up, float *w, float *bias, long threads) {
    long channels = up ? cb : cs;
    Layer l = {batch,   height, width, cs, cb, big, small, scratch(16 * (cb * cs + channels)),
               .up = up};
    if (!l.w) return 0;
    l.sums = memset(l.w + 16 * cb * cs, 0, 16 * channels * sizeof(float));
    int done = cb % 16 ? run(image_weight_gradient, &l, MIN(threads, 4))
                       : run(winograd_weight_gradient, &l, MIN(threads, cb / 8));
    for (long c = 0; c < cb; c++) transpose(w + 16 * c, 16 * cb, l.w + c * cs, cb * cs, 16, cs);
    memset(bias, 0, channels * sizeof(float));
    for (long i = 0; i < 16; i++) add(bias, l.sums + i * channels, channels);
    free(l.w);
    return done;
}
