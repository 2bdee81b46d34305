# Table 3 of "Unsupervised Disentanglement Learning by Intervention". Can a model put the digit in
# one block of 16 latents and the colour in another, even when the two are correlated? The first run
# downloads MNIST.
name: correlated_colored_mnist
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: colored_mnist, resolution: 14, train_size: 20000, test_size: 3000}
regimes:
  - independent
  - {name: correlated, factors: [digit, color], sigma: 0.2}
models:
  - {name: factor_vae, latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3, critic_width: 128}
  - {name: intervention, latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3, lambda_1: 1}
seeds: 2
train: {steps: 600}
metrics: [sap, reconstruction]

profiles:
  paper:
    name: correlated_colored_mnist_paper
    note: >-
      This is the published protocol. The strength of the correlation (sigma) and the number of
      steps are our choices.
    dataset: colored_mnist
    models:
      - {name: factor_vae, gamma: [10, 40], latents: 32, block_size: 16, architecture: intervention_mnist}
      - {name: intervention, lambda_1: 1, latents: 32, block_size: 16, architecture: intervention_mnist}
    seeds: 10
    train: {steps: 100000}
  example:
    name: correlated_colored_mnist_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: factor_vae, latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3, critic_width: 128}
      - {name: intervention, translator: pixels, latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3, lambda_1: 1}
    train: {steps: 1000}
    seeds: [101, 102, 103, 104, 105]

  # This repeats the profile `example` on correlated data, and adds the paper's own model and its
  # stronger baseline. The paper's claim holds if its model leads FactorVAE at gamma = 40 in SAP,
  # with p < 0.05.
  controls:
    name: correlated_colored_mnist_controls
    note: This study has the small size and the seeds of the profile example.
    regimes: [{name: correlated, factors: [digit, color], sigma: 0.2}]
    models:
      - {name: factor_vae, gamma: [10, 40], critic_width: 128, <<: &small {latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3}}
      - {name: intervention, translator: [network, pixels], lambda_1: 1, <<: *small}
    train: {steps: 1000}
    seeds: [101, 102, 103, 104, 105]
