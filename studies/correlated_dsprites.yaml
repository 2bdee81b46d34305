# Does a correlation in the training data cost disentanglement?
# Each model trains once on independent factors, and once on data where scale follows x position.
# Both are scored on the same balanced test rows, which are held out first.
name: correlated_dsprites
note: >-
  This is the laptop size (small networks, 32 x 32 images, short training): it shows the pipeline,
  not the papers' effects. Use --profile paper for the published protocol.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
regimes:
  - independent
  - {name: correlated, factors: [scale, pos_x], sigma: 0.2}
models:
  - {name: beta_vae, beta: 4, architecture: mlp_small, lr: 1e-3}
  - {name: beta_tcvae, beta: 4, architecture: mlp_small, lr: 1e-3}
seeds: 3
train: {steps: 3000, batch_size: 64}
metrics: [mig, kim_mnih, higgins, dci, sap, irs, reconstruction]
