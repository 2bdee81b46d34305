# Does tuning change the order of the methods of `correlated_dsprites`, on its correlated data? Each
# method gets the same number of trials to tune its learning rate and the weight of its own loss
# term. Run the study and its profiles `biased` and `untuned` into one database, so that `biased`
# reuses the trained trials. Methods are ordered by their mean DCI on the test rows. The order
# counts as changed if two methods swap places, and the change counts as shown only if their
# difference has p < 0.05 both before and after.
name: tuned_dsprites
note: This study trains small networks on 16 x 16 images, and is far smaller than the published one.

dataset: {name: dsprites, resolution: 16, train_size: 50000, test_size: 3000}
regimes: [{name: correlated, factors: [scale, pos_x], sigma: 0.2}]
models:
  - {name: beta_vae, beta: {log_uniform: [0.5, 16]}, <<: &small {architecture: mlp_small, lr: {log_uniform: [3e-4, 3e-3]}}}
  - {name: beta_tcvae, beta: {log_uniform: [0.5, 16]}, <<: *small}
  - {name: factor_vae, gamma: {log_uniform: [2, 64]}, critic_width: 128, critic_layers: 3, <<: *small}
  - {name: intervention, translator: pixels, lambda_3: {log_uniform: [0.125, 4]}, <<: *small}
tune: {trials: 8, seeds: 1, metric: dci, validation: balanced}
seeds: [201, 202, 203, 204, 205]
train: {steps: 1000}
metrics: [{name: dci, trees: 10}, mig, reconstruction]

profiles:
  biased:
    name: tuned_dsprites_biased
    tune: {validation: biased}

  # The weights and the learning rate of correlated_dsprites' example.
  untuned:
    name: tuned_dsprites_untuned
    tune: null
    models:
      - {name: beta_vae, beta: 4, <<: &fixed {architecture: mlp_small, lr: 1e-3}}
      - {name: beta_tcvae, beta: 4, <<: *fixed}
      - {name: factor_vae, gamma: 10, critic_width: 128, critic_layers: 3, <<: *fixed}
      - {name: intervention, translator: pixels, <<: *fixed}

  gpu:
    name: tuned_dsprites_gpu
    note: The size of correlated_dsprites' published protocol.
    dataset: {resolution: 64, train_size: 200000, test_size: 50000}
    models:
      - {name: beta_vae, beta: {log_uniform: [1, 32]}, lr: &rate {log_uniform: [3e-5, 1e-3]}}
      - {name: beta_tcvae, beta: {log_uniform: [1, 32]}, lr: *rate}
      - {name: factor_vae, gamma: {log_uniform: [4, 128]}, lr: *rate}
      - {name: intervention, translator: [network, pixels], lambda_3: {log_uniform: [0.125, 4]}, lr: *rate}
    tune: {trials: 16, seeds: 2}
    seeds: 10
    train: {steps: 300000}
    metrics: [dci, mig, reconstruction]
