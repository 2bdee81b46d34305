# Section 5.3 of "Unsupervised Disentanglement Learning by Intervention". Does the metric
# `translation`, which needs no labels, rank FactorVAEs as the metrics that use labels do? See
# `bench report --spearman`.
name: metric_agreement
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
regimes: [independent, correlated]
models:
  - {name: factor_vae, gamma: [1, 5, 20], architecture: mlp_small, lr: 1e-3, critic_width: 128}
seeds: 2
train: {steps: 2000}
metrics: [translation, dci, sap, irs, mig, reconstruction]

profiles:
  paper:
    name: metric_agreement_paper
    note: The published protocol. The paper gives no grid, so gamma, seeds and steps are ours.
    dataset: [dsprites, shapes3d]
    models:
      - {name: factor_vae, gamma: [1, 5, 10, 20, 40]}
    seeds: 10
    train: {steps: 300000}

  # The same question across methods, on seeds that were not used to design our `axis_translation`.
  # That variant prefers the entangled code on colours and on diagonal motion.
  methods:
    name: metric_agreement_methods
    regimes: &both [independent, {name: correlated, factors: [scale, pos_x], sigma: 0.2}]
    models:
      - {name: beta_vae, beta: [1, 4], <<: &small {architecture: mlp_small, lr: 1e-3}}
      - {name: beta_tcvae, beta: [3, 6], <<: *small}
      - {name: factor_vae, gamma: [10, 40], critic_width: 256, critic_layers: 3, <<: *small}
    seeds: [51, 52, 53]
    train: {steps: 3000}
    metrics: &scores [translation, axis_translation, mig, {name: dci, trees: 10}, sap, reconstruction]
  example:
    name: metric_agreement_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    regimes: *both
    models:
      - {name: factor_vae, gamma: [10, 40], critic_width: 256, critic_layers: 3, <<: *small}
    train: {steps: 3000}
    metrics: *scores
    seeds: [51, 52, 53, 54, 55]
