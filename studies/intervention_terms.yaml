# What does each loss term of the intervention model add, and does the model lead only with our
# variant of its translator? The paper's claim holds if the paper's own model leads FactorVAE in
# DCI, with p < 0.05. A term matters if leaving it out changes the DCI of our variant, also with p <
# 0.05.
name: intervention_terms
note: >-
  This study trains small networks on 16 x 16 images. Its seeds were not used to choose any loss.

dataset: {name: dsprites, resolution: 16, train_size: 50000, test_size: 6000}
regimes:
  - {name: correlated, factors: [scale, pos_x], sigma: 0.2}
models:
  - {name: factor_vae, gamma: 40, critic_width: 256, critic_layers: 3, <<: &small {architecture: mlp_small, lr: 1e-3}}
  - {name: intervention, <<: *small}
  - &ours {name: intervention, translator: pixels, <<: *small}
  - {lambda_1: 0, <<: *ours}
  - {lambda_2: 0, <<: *ours}
  - {lambda_3: 0, <<: *ours}
  - {lambda_1: 0, lambda_2: 0, <<: *ours}
seeds: [201, 202, 203, 204, 205]
train: {steps: 1500}
metrics: [{name: dci, trees: 10}, mig, sap, irs, reconstruction]
