# Figures 6 and 7 of "Flexibly Fair Representation Learning by Disentanglement" (Creager et al.
# 2019). FFVAE trains on DSpritesUnfair over a grid of alpha and gamma, and is scored on balanced
# test rows. The metric `fairness` reweights those rows to match the bias of the training data. See
# `bench report --tradeoff fairness.parity_gap fairness.accuracy`.
name: ffvae_grid
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
regimes: [unfair]
models:
  - name: ffvae
    alpha: [0, 100, 300]
    gamma: [10, 30]
    <<: &small {architecture: mlp_small, lr: 1e-3, critic_lr: 1e-3, critic_width: 128}
seeds: 2
train: {steps: 2000}
metrics: [mig, fairness, reconstruction]

profiles:
  paper:
    name: ffvae_grid_paper
    note: The published grid (appendices D and E). The seeds are our choice.
    dataset: dsprites
    models:
      - name: ffvae
        alpha: [0, 50, 100, 150, 200, 300, 400, 1000]
        gamma: [10, 20, 30, 40, 50, 70, 100]
        architecture: ffvae
        lr: 1e-3
        critic_lr: 1e-3
        critic_beta1: 0.9 # appendix A: both optimisers have the same settings
        critic_beta2: 0.999
    seeds: 5
    train: {steps: 300000}
    score: {splits: [test, train]}
  example:
    name: ffvae_grid_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: ffvae, alpha: [0, 300], gamma: [10, 50], <<: *small}
    seeds: [101, 102, 103, 104, 105]

  # Each of the paper's two claims holds if the MIG at alpha = 300, gamma = 10 differs as claimed
  # from that of the neighbouring setting, with p < 0.05.
  more_seeds:
    name: ffvae_grid_more_seeds
    note: This study has the small size of the profile example, with its five seeds and five more.
    models:
      - {name: ffvae, alpha: 0, gamma: 10, <<: *small}
      - {name: ffvae, alpha: 300, gamma: [10, 50], <<: *small}
    seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110]
    metrics: [mig, reconstruction]
