# Does a sparse autoencoder disentangle DINOv2's features, and how does it compare with models of
# pixels? There is no claim to confirm. The size was set by the cost, and no setting was tried.
name: frozen_features
dataset: {name: dsprites, resolution: 32, train_size: 2000, test_size: 1500}
regimes: [independent, correlated]
models:
  - &dinov2 {name: dinov2.py:encode, label: DINOv2, size: 56}
  - {name: sae, latents: 64, k: 8, aux_k: 32, dead_after: 12800, lr: 1e-3, train: {input: *dinov2}}
  - {name: contrastive, <<: &small {architecture: mlp_small, lr: 1e-3}}
  - {name: beta_tcvae, beta: 4, <<: *small}
seeds: [11, 12, 13, 14, 15]
train: {steps: 2000}
metrics: [mig, mcc, {name: downstream, probe: logistic, sizes: [1000]}]
