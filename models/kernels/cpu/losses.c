/* Losses of models/densities.py, each with its gradient. */
#include <math.h>

#include "kernels.h"

typedef unsigned bits __attribute__((vector_size(4 * V)));

INLINE vec magnitude(vec value) { return (vec)((mask)value & 0x7fffffff); }

INLINE vec choose(mask test, vec yes, vec no) {
    return (vec)(((mask)yes & test) | ((mask)no & ~test));
}

/* Of x <= 0, to 2 units in the last place: 2^n e^r, with Taylor's series for e^r. */
INLINE vec exponential(vec x) {
    const float rounder = 0x1.8p23f + 127; /* adding it leaves n + 127 in the low bits */
    vec shifted = x * 1.442695041f + rounder, n = shifted - rounder;
    vec r = x - n * 0.693359375f + n * 2.12194440e-4f, sum = r * (1.0f / 5040) + 1.0f / 720;
    sum = (((((sum * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f) * r + 1) * r + 1;
    return zero_where(x < -87, sum * (vec)((bits)shifted << 23));
}

/* With e = exp(-|l|), softplus(l) is max(l, 0) + log(1 + e), and that is 2 atanh(e / (2 + e)). */
INLINE vec pixel(vec logit, vec target, vec *gradient) {
    vec e = exponential(-magnitude(logit)), both = 1 / ((1 + e) * (2 + e));
    vec s = e * (1 + e) * both, s2 = s * s, series = s2 * (2.0f / 13) + 2.0f / 11;
    series =
        ((((series * s2 + 2.0f / 9) * s2 + 2.0f / 7) * s2 + 2.0f / 5) * s2 + 2.0f / 3) * s2 + 2;
    vec less = e * (2 + e) * both; /* the smaller of the sigmoid and its complement */
    *gradient = choose(logit < 0, less - target, (1 - target) - less);
    return (zero_where(logit < 0, logit) - logit * target) + s * series;
}

int pixel_nll(long rows, long length, const float *logits, const float *images, float *nll,
              float *gradient) {
    for (long row = 0, at = 0; row < rows; row++) {
        long end = at + length;
        double sum = 0;
        while (at + V <= end) {
            vec part = {0};
            for (long stop = MIN(end, at + 64 * V); at + V <= stop; at += V)
                part += pixel(AT(logits + at), AT(images + at), (vec *)(gradient + at));
            sum += total(part);
        }
        for (; at < end; at++) {
            vec slope, loss = pixel((vec){logits[at]}, (vec){images[at]}, &slope);
            sum += loss[0], gradient[at] = slope[0];
        }
        nll[row] = sum;
    }
    return 1;
}

int gaussian_kl(long size, const float *mean, const float *logvar, float *kl, float *dmean,
                float *dlogvar) {
    for (long i = 0; i < size; i++) {
        float excess = expf(logvar[i]) - 1;
        kl[i] = (mean[i] * mean[i] + (excess - logvar[i])) / 2;
        dmean[i] = mean[i], dlogvar[i] = excess / 2;
    }
    return 1;
}

/* Turns logs [count] into weights that are proportional to their exponentials, and whose sum is
 * `sum`. Returns the logarithm of the sum of the exponentials. */
INLINE vec exponentiate(vec *logs, long count, vec *sum) {
    vec most = logs[0], all = {0};
    for (long j = 1; j < count; j++) most = choose(logs[j] > most, logs[j], most);
    for (long j = 0; j < count; j++) all += logs[j] = exponential(logs[j] - most);
    for (int lane = 0; lane < V; lane++) most[lane] += logf(all[lane]);
    *sum = all;
    return most;
}

/* The mean over i of log q(z_i) - sum_d log q(z_id), where q mixes the rows' posteriors: row i's
 * own with the log weight `own`, and each other with `other`. A vector's lanes are rows i. */
int total_correlation(long rows, long latents, const float *z, const float *mean,
                      const float *logvar, double own, double other, float *value, float *dz,
                      float *dmean, float *dlogvar) {
    const long size = rows * latents;
    float *room = scratch((3 * size + 2 * rows + 2 * latents) * V + size);
    if (!room) return 0;
    vec *by_mean = (vec *)room, *by_logvar = by_mean + size, *alone = by_logvar + size;
    vec *joint = alone + size, *weight = joint + rows, *samples = weight + rows,
        *sums = samples + latents;
    float *precision = (float *)(sums + latents);
    memset(room, 0, 2 * size * sizeof(vec));
    for (long k = 0; k < size; k++) precision[k] = expf(-logvar[k]);
    double estimate = 0;
    for (long first = 0; first < rows; first += V) {
        vec share = {0}, joint_sum, found = {0};
        for (long j = 0; j < rows; j++) joint[j] = (vec){0}, weight[j] = (vec){0} + (float)other;
        for (int lane = 0; lane < V; lane++) { /* spare lanes repeat the last row, with no share */
            long i = MIN(first + lane, rows - 1);
            share[lane] = first + lane < rows ? 1.0f / rows : 0;
            weight[i][lane] = own;
            for (long d = 0; d < latents; d++) samples[d][lane] = z[i * latents + d];
        }
        for (long d = 0; d < latents; d++) {
            for (long j = 0, k = d; j < rows; j++, k += latents) {
                vec gap = samples[d] - mean[k],
                    log_q = -0.5f * (gap * gap * precision[k] + logvar[k]);
                joint[j] += log_q;
                alone[d * rows + j] = log_q + weight[j];
            }
            found -= exponentiate(alone + d * rows, rows, sums + d);
        }
        for (long j = 0; j < rows; j++) joint[j] += weight[j];
        found += exponentiate(joint, rows, &joint_sum);
        estimate += total(found * share);
        for (long d = 0; d < latents; d++) {
            vec by_z = {0}, of_joint = share / joint_sum, of_alone = share / sums[d];
            for (long j = 0, k = d; j < rows; j++, k += latents) {
                vec pull = joint[j] * of_joint - alone[d * rows + j] * of_alone;
                vec gap = samples[d] - mean[k], slope = pull * gap * precision[k];
                by_z -= slope;
                by_mean[k] += slope;
                by_logvar[k] += slope * gap - pull;
            }
            for (int lane = 0; lane < MIN(V, rows - first); lane++)
                dz[(first + lane) * latents + d] = by_z[lane];
        }
    }
    for (long k = 0; k < size; k++)
        dmean[k] = total(by_mean[k]), dlogvar[k] = total(by_logvar[k]) / 2;
    *value = estimate;
    free(room);
    return 1;
}
