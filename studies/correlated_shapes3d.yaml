# Table 2 of "Unsupervised Disentanglement Learning by Intervention": 3DShapes, with the floor's
# and the wall's hue correlated in training. The first run downloads 268 MB and caches 5.9 GB.
name: correlated_shapes3d
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: shapes3d, resolution: 16, train_size: 30000, test_size: 6000}
regimes:
  - independent
  - {name: correlated, factors: [floor_hue, wall_hue], sigma: 0.2}
models:
  - {name: beta_tcvae, beta: 2, architecture: mlp_small, lr: 1e-3}
  - {name: factor_vae, gamma: 10, architecture: mlp_small, lr: 1e-3, critic_width: 128}
seeds: 2
train: {steps: 3000}
metrics: [dci, sap, irs, mig, reconstruction]

profiles:
  paper:
    name: correlated_shapes3d_paper
    note: >-
      This is the published protocol. The strength of the correlation (sigma), the number of steps
      and beta are our choices.
    dataset: shapes3d
    models:
      - {name: factor_vae, gamma: [10, 40]}
      - {name: beta_tcvae, beta: 6, lr: 1e-3, batch_size: 2048, steps: 18000}
      - {name: infogan_cr, steps: 322560}
      - intervention
    seeds: 10
    train: {steps: 300000}
    metrics: [dci, sap, irs, mig, translation, reconstruction]
  example:
    name: correlated_shapes3d_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    seeds: [101, 102, 103, 104, 105]
