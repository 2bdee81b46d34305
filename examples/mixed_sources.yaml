# Which models undo a rotation of independent sources? The settings were chosen on seed 0.
name: mixed_sources
dataset: mixed_sources.py:Mixed
models:
  - {name: pca, latents: 4}
  - {name: ica, latents: 4}
  - {name: vae, <<: &real {likelihood: gaussian, likelihood_scale: 0.2, lr: 1e-3}}
  - {name: bioae, <<: &narrow {latents: 4, lr: 1e-2, weight_decay: 0, <<: *real},
     lambda_nonnegative: 30, lambda_activity: 0.3, lambda_weights: 0.01}
  - {name: bioae, label: bioae without penalties, <<: *narrow, lambda_nonnegative: 0, lambda_activity: 0}
  - {name: tripod, batch_size: 32, <<: *real, lambda_independence: 0.1, lambda_hessian: 1}
  - {name: tripod, label: tripod without penalties, batch_size: 32, <<: *real,
     lambda_independence: 0, lambda_hessian: 0}
seeds: [11, 12, 13, 14, 15]
train: {steps: 2000}
metrics: [mcc, mig]
