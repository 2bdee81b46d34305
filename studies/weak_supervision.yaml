name: weak_supervision
note: >-
  Träuble et al. (2021): does correlation entangle the correlated pair, does that hurt a classifier
  out of distribution, and do pairs of images undo it?
dataset: {name: dsprites, resolution: 32}
regimes:
  - independent
  - {name: correlated, factors: [pos_x, pos_y], sigma: 0.1}
models:
  - {name: beta_vae, beta: 4, architecture: mlp_small, lr: 1.0e-3}
  - {name: ada_gvae, beta: 4, pairing: [observational, interventional], architecture: mlp_small, lr: 1.0e-3}
seeds: 5
train: {steps: 4000}
metrics:
  - {name: pairwise_entanglement, factors: [pos_x, pos_y]}
  - {name: downstream, sizes: [100, 10000], fit_on: [test, train]}
  - mig
