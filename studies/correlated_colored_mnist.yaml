# Table 3 of "Unsupervised Disentanglement Learning by Intervention": digit and colour, each to be
# held by one block of 16 latents. The first run downloads MNIST.
name: correlated_colored_mnist
note: Laptop size. Use --profile paper for the published protocol.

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
    note: The published protocol. The band's width and the steps are our choices.
    dataset: colored_mnist
    models:
      - {name: factor_vae, gamma: [10, 40], latents: 32, block_size: 16, architecture: intervention_mnist}
      - {name: intervention, lambda_1: 1, latents: 32, block_size: 16, architecture: intervention_mnist}
    seeds: 10
    train: {steps: 100000}
  example:
    name: correlated_colored_mnist_example
    note: A CPU study, far below the published protocol.
    models:
      - {name: factor_vae, latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3, critic_width: 128}
      - {name: intervention, translator: pixels, latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3, lambda_1: 1}
    train: {steps: 1000}
    seeds: [101, 102, 103, 104, 105]

  # The example on correlated data, with the paper's own model and its stronger baseline.
  # The claim holds if that model leads FactorVAE at gamma = 40 in SAP, with p < 0.05.
  controls:
    name: correlated_colored_mnist_controls
    note: The example's size and seeds.
    regimes: [{name: correlated, factors: [digit, color], sigma: 0.2}]
    models:
      - {name: factor_vae, gamma: [10, 40], critic_width: 128, <<: &small {latents: 32, block_size: 16, architecture: mlp_small, lr: 1e-3}}
      - {name: intervention, translator: [network, pixels], lambda_1: 1, <<: *small}
    train: {steps: 1000}
    seeds: [101, 102, 103, 104, 105]
