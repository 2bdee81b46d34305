# Does `contrastive` undo a nonlinear mixing, given pairs with Laplace steps? The claim holds if its
# mean MCC is at least 0.95 in the box, whose temperature is the steps' scale. With p = 2, the loss
# is the same under any rotation, so MCC should be lower. No setting was tried beforehand.
name: nonlinear_mixture
dataset: {name: known_truths.py:NonlinearMixture, test_size: 5000}
models:
  - {name: contrastive, label: box, space: box, temperature: 0.06,
     <<: &pairs {latents: 4, pairing: laplace, step_rate: 3, lr: 1e-3}}
  - {name: contrastive, label: unbounded, p: [1, 2], <<: *pairs}
  - {name: ica, latents: 4}
seeds: [11, 12, 13, 14, 15]
train: {steps: 2000, batch_size: 128, lr_schedule: cosine}
metrics: [mcc]
