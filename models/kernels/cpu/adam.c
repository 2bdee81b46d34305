/* One step of AdamW on some arrays, as torch.optim.AdamW takes it with its default epsilon. */
#include <math.h>

#include "kernels.h"

typedef struct {
    float kept, beta1, rest1, beta2, rest2, rate, epsilon;
} Step;

INLINE void update(Step s, vec gradient, vec *weight, vec *mean, vec *square) {
    vec m = s.beta1 * *mean + s.rest1 * gradient;
    vec v = s.beta2 * *square + s.rest2 * gradient * gradient, root = {0};
    UNROLLED(int lane = 0; lane < V; lane++) root[lane] = __builtin_sqrtf(v[lane]);
    *mean = m, *square = v, *weight = s.kept * *weight - s.rate * m / (root + s.epsilon);
}

/* `count` has the steps so far, and is raised. */
typedef struct {
    long size;
    float *weight, *mean, *square, *count;
} State;

/* Returns the gradient's sum. */
static float step(State state, const float *gradient, double lr, double beta1, double beta2,
                  double decay) {
    float *weight = state.weight, *mean = state.mean, *square = state.square, *count = state.count;
    long size = state.size;
    *count += 1;
    double unbiased = sqrt(1 - pow(beta2, *count));
    Step s = {1 - lr * decay, beta1,     1 - beta1,
              beta2,          1 - beta2, lr * unbiased / (1 - pow(beta1, *count)),
              1e-8 * unbiased};
    vec sums = {0};
    long i = 0;
    for (; i + V <= size; i += V) {
        sums += AT(gradient + i);
        update(s, AT(gradient + i), (vec *)(weight + i), (vec *)(mean + i), (vec *)(square + i));
    }
    for (; i < size; i++) {
        vec g = {gradient[i]}, w = {weight[i]}, m = {mean[i]}, v = {square[i]};
        sums += g;
        update(s, g, &w, &m, &v);
        weight[i] = w[0], mean[i] = m[0], square[i] = v[0];
    }
    return total(sums);
}

int adam(long arrays, const State *states, const float **gradients, float *sum, double lr,
         double beta1, double beta2, double decay) {
    *sum = 0;
    for (long i = 0; i < arrays; i++)
        *sum += step(states[i], gradients[i], lr, beta1, beta2, decay);
    return 1;
}
