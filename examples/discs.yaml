# The tiny study behind the gallery's pictures of models. It trains in seconds, and proves nothing.
name: discs
dataset: discs.py:Discs
regimes: {name: held_out, ranges: {x: [22, 31], size: [5, 7]}}  # no large disc on the right
models:
  - {name: vae, <<: &small {latents: 5, architecture: mlp_small, lr: 2e-3}}
  - {name: beta_tcvae, beta: 4, <<: *small}
train: {steps: 800}
metrics: [mig, sap_r2, dci_lasso]
