# Section 6.4 of "Hierarchical Disentangled Representations" (Esmaeili et al. 2018): thick 7s and
# narrow 0s are withheld from training. See `bench report --split held_out`.
# The first run downloads MNIST.
name: hfvae_zero_shot
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: mnist, morphology: true}
regimes:
  - independent
  - {name: held_out, combinations: [{digit: 7, thickness: [7, 9]}, {digit: 0, width: [0, 2]}]}
models:
  - {name: hfvae, beta: 4, gamma: 3, classes: 10, architecture: hfvae_mnist, lr: 1e-3}
seeds: 2
train: {steps: 2000, batch_size: 128}
metrics: [reconstruction, elbo]

profiles:
  paper:
    name: hfvae_zero_shot_paper
    note: The published protocol, but thickness and width are measured from the pixels.
    seeds: 10
    train: {steps: 25000, batch_size: 512}
  example:
    name: hfvae_zero_shot_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: hfvae, head_start: 500, logit_gain: 4, beta: 4, gamma: 3, classes: 10, architecture: hfvae_mnist, lr: 1e-3}
    seeds: [101, 102, 103, 104, 105]
