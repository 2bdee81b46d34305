# Section 5.3 of "Unsupervised Disentanglement Learning by Intervention": does the label-free
# `translation` rank FactorVAEs as the labelled metrics do? See `bench report --spearman`.
name: metric_agreement
note: Laptop size. Use --profile paper for the published protocol.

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
