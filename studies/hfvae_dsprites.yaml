# Table 2 of "Hierarchical Disentangled Representations" (Esmaeili et al. 2018).
name: hfvae_dsprites
note: Laptop size. Use --profile paper for the published protocol.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
models:
  - {name: vae, <<: &small {architecture: mlp_small, lr: 1e-3}}
  - {name: beta_vae, beta: 4, <<: *small}
  - {name: beta_svae, beta: 4, classes: 3, <<: *small}
  - {name: beta_tcvae, beta: 4, <<: *small}
  - {name: hfvae, beta: 4, gamma: 3, classes: 3, <<: *small}
seeds: 2
train: {steps: 3000}
metrics: [kim_mnih, dci, class_recovery, reconstruction]

profiles:
  paper:
    name: hfvae_dsprites_paper
    note: The published protocol. The seeds, steps and temperature are our choices.
    dataset: {resolution: 64, train_size: 687280, test_size: 50000}
    models:
      - {name: vae, <<: &published {architecture: hfvae_dsprites, lr: 1e-3}}
      - {name: beta_vae, beta: 4, <<: *published}
      - {name: beta_svae, beta: 4, classes: 3, <<: *published}
      - {name: beta_tcvae, beta: 4, <<: *published}
      - {name: hfvae, beta: 4, gamma: 3, classes: 3, <<: *published}
    seeds: 10
    train: {steps: 100000, batch_size: 512}
  example:
    name: hfvae_dsprites_example
    note: A CPU study, far below the published protocol.
    models:
      - {name: vae, <<: *small}
      - {name: beta_vae, beta: 4, <<: *small}
      - {name: beta_svae, beta: 4, classes: 3, <<: *small}
      - {name: beta_tcvae, beta: 4, <<: *small}
      - {name: hfvae, head_start: 500, logit_gain: 4, beta: 4, gamma: 3, classes: 3, <<: *small}
    seeds: [101, 102, 103, 104, 105]

  # The claim holds if the paper's HFVAE leads beta-TCVAE, the example's runner-up in kim_mnih, with p < 0.05.
  more_seeds:
    name: hfvae_dsprites_more_seeds
    note: The example's size, on its five seeds and five more. The batch is 64, where the paper's is 512 or more.
    models:
      - {name: beta_tcvae, beta: 4, <<: *small}
      - {name: hfvae, beta: 4, gamma: 3, classes: 3, <<: *small}
    seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110]
