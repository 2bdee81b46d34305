/* Calls every CPU kernel on random shapes, with no Python, so that it can run under a sanitiser or
 * an emulator. Arrays have exactly their size, and layers are compared with their definition. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int down(long, long, long, long, long, float *, const float *, const float *, const float *, long,
         float *, long);
int up(long, long, long, long, long, float *, const float *, const float *, const float *, long,
       float *, long);
int weight_gradient(long, long, long, long, long, float *, float *, long, float *, float *, long);
int dense(long, long, long, const float *, const float *, const float *, long, float *, long);
int dense_input_gradient(long, long, long, const float *, const float *, const float *, float *,
                         long);
int dense_weight_gradient(long, long, long, const float *, const float *, float *, float *, long);
int pixel_nll(long, long, const float *, const float *, float *, float *);
int gaussian_kl(long, const float *, const float *, float *, float *, float *);
int total_correlation(long, long, const float *, const float *, const float *, double, double,
                      float *, float *, float *, float *);
int adam(long, const void *, float **, float *, double, double, double, double);

#define FOR(i, n) for (long i = 0; i < (n); i++)

static void *held[64];
static int count, wrong;

static long upto(long most) { return 1 + rand() % most; }

static float *floats(long n) {
    float *a = held[count++] = malloc(n * sizeof(float));
    FOR(i, n) a[i] = rand() / (float)RAND_MAX - 0.5f;
    return a;
}

static double *zeros(long n) { return held[count++] = calloc(n, sizeof(double)); }

static void finish(double *y, long n, const float *bias, long channels, long relu,
                   const float *gate) {
    FOR(i, n) {
        if (bias) y[i] += bias[i % channels];
        if ((relu && y[i] < 0) || (gate && gate[i] <= 0)) y[i] = 0;
    }
}

static void compare(const char *name, const float *found, const double *exact, long n) {
    FOR(i, n)
        if (!(fabs(found[i] - exact[i]) < 2e-4)) {
            printf("%s: %g for %g\n", name, found[i], exact[i]);
            wrong = 1;
            return;
        }
}

/* On one thread, and then on several, which must give the same bits. */
#define CHECK(out, exact, n, name, ...)                                                      \
    do {                                                                                     \
        float *alone = floats(n);                                                            \
        wrong |= !name(__VA_ARGS__, 1);                                                      \
        compare(#name, out, exact, n);                                                       \
        memcpy(alone, out, (n) * sizeof(float));                                             \
        memset(out, 255, (n) * sizeof(float));                                               \
        wrong |= !name(__VA_ARGS__, 1 + upto(6));                                            \
        if (memcmp(alone, out, (n) * sizeof(float))) wrong = printf("%s: threads\n", #name); \
    } while (0)

static void convolution(void) {
    long n = upto(5), h = upto(11), w = upto(11), cs = 16 * upto(5),
         cb = upto(2) == 1 ? upto(4) : 16 * upto(3);
    long bigs = n * 4 * h * w * cb, smalls = n * h * w * cs, relu = rand() % 2, biased = rand() % 3;
    float *big = floats(bigs), *small = floats(smalls), *weights = floats(16 * cb * cs);
    float *big_bias = biased ? floats(cb) : NULL, *small_bias = biased ? floats(cs) : NULL;
    if (biased == 2) {
        big_bias[0] = small_bias[0] = 0;
        memset(big, 0, bigs / 2 * sizeof(float)), memset(small, 0, smalls / 2 * sizeof(float));
    }
    double *lower = zeros(smalls), *upper = zeros(bigs), *dw = zeros(16 * cb * cs);
    FOR(i, n)
        FOR(y, h)
            FOR(x, w)
                FOR(tap, 16) {
                    long row = 2 * y - 1 + tap / 4, column = 2 * x - 1 + tap % 4;
                    if (row < 0 || column < 0 || row == 2 * h || column == 2 * w) continue;
                    FOR(s, cs)
                        FOR(b, cb) {
                            long at = ((i * 2 * h + row) * 2 * w + column) * cb + b,
                                 to = ((i * h + y) * w + x) * cs + s;
                            long k = (s * cb + b) * 16 + tap;
                            lower[to] += big[at] * weights[k], upper[at] += small[to] * weights[k],
                                dw[k] += big[at] * small[to];
                        }
                }
    float *big_gate = rand() % 2 ? floats(bigs) : NULL,
          *small_gate = big_gate ? floats(smalls) : NULL;
    finish(lower, smalls, small_bias, cs, relu, small_gate),
        finish(upper, bigs, big_bias, cb, relu, big_gate);
    float *out = floats(smalls);
    CHECK(out, lower, smalls, down, n, h, w, cs, cb, big, weights, small_bias, small_gate, relu,
          out);
    out = floats(bigs);
    CHECK(out, upper, bigs, up, n, h, w, cs, cb, small, weights, big_bias, big_gate, relu, out);
    long of_big = rand() % 2, channels = of_big ? cb : cs;
    float *db = floats(channels);
    double *sums = zeros(channels);
    FOR(i, of_big ? bigs : smalls) sums[i % channels] += (of_big ? big : small)[i];
    out = floats(16 * cb * cs);
    CHECK(out, dw, 16 * cb * cs, weight_gradient, n, h, w, cs, cb, big, small, of_big, out, db);
    compare("bias", db, sums, channels);
}

static void dense_layer(void) {
    long n = upto(40), in = upto(70), outs = upto(70), relu = rand() % 2, sparse = upto(3) == 1;
    if (sparse) n += 31, in = 112 + 16 * upto(10) + (upto(3) == 1), outs = 112 + 16 * upto(10);
    float *x = floats(n * in), *g = floats(n * outs), *w = floats(in * outs), *bias = floats(outs);
    FOR(i, sparse * n * in) x[i] *= upto(12) == 1;
    FOR(i, sparse * n * outs) g[i] *= upto(5) == 1;
    double *y = zeros(n * outs), *dx = zeros(n * in), *dw = zeros(in * outs), *sums = zeros(outs);
    FOR(i, n)
        FOR(o, outs) {
            sums[o] += g[i * outs + o];
            FOR(k, in) {
                y[i * outs + o] += x[i * in + k] * w[o * in + k];
                dx[i * in + k] += g[i * outs + o] * w[o * in + k];
                dw[o * in + k] += g[i * outs + o] * x[i * in + k];
            }
        }
    float *gate = relu ? x : NULL, *out = floats(n * outs);
    finish(y, n * outs, bias, outs, relu, NULL), finish(dx, n * in, NULL, 0, 0, gate);
    CHECK(out, y, n * outs, dense, n, in, outs, x, w, bias, relu, out);
    out = floats(n * in);
    CHECK(out, dx, n * in, dense_input_gradient, n, in, outs, g, w, gate, out);
    out = floats(in * outs);
    CHECK(out, dw, in * outs, dense_weight_gradient, n, in, outs, x, g, out, bias);
    compare("dense bias", bias, sums, outs);
}

static void losses_and_adam(void) {
    long n = upto(40), d = upto(40), size = n * d;
    float *a = floats(size), *b = floats(size), *c = floats(size), *nll = floats(n),
          *value = floats(1);
    double *exact = zeros(size), *tc = zeros(1);
    FOR(i, size) exact[i / d] += log1p(exp(a[i])) - a[i] * b[i];
    wrong |= !pixel_nll(n, d, a, b, nll, floats(size));
    compare("pixel_nll", nll, exact, n);
    FOR(i, n) {
        double joint = 0, *alone = memset(exact, 0, d * sizeof(double));
        FOR(j, n) {
            double all = exp(i == j ? -3 : -2), weight = all;
            FOR(k, d) {
                double q = exp(
                    -(pow(a[i * d + k] - b[j * d + k], 2) * exp(-c[j * d + k]) + c[j * d + k]) / 2);
                all *= q, alone[k] += weight * q;
            }
            joint += all;
        }
        *tc += log(joint) / n;
        FOR(k, d) *tc -= log(alone[k]) / n;
    }
    wrong |=
        !total_correlation(n, d, a, b, c, -3, -2, value, floats(size), floats(size), floats(size));
    compare("total_correlation", value, tc, 1);
    FOR(i, size) exact[i] = (a[i] * a[i] + exp(b[i]) - b[i] - 1) / 2;
    wrong |= !gaussian_kl(size, a, b, c, floats(size), floats(size));
    compare("gaussian_kl", c, exact, size);
    FOR(i, size) exact[i] = a[i] - 0.1 * b[i] / (fabs(b[i]) + 1e-8); /* a first step */
    *value = 0;
    void *state[] = {(void *)size, a, zeros(size), zeros(size), value};
    wrong |= !adam(1, state, &b, floats(1), 0.1, 0.9, 0.99, 0);
    compare("adam", a, exact, size);
}

int main(int argc, char **argv) {
    void (*const trials[])(void) = {convolution, dense_layer, losses_and_adam};
    FOR(round, 3 * atol(argv[1])) {
        trials[round % 3]();
        while (count) free(held[--count]);
    }
    return wrong != 0;
}
