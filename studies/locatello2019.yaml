# The grid of Locatello et al. (2019): six methods, each with six regularisation strengths and 50
# seeds. On their seven data sets, that makes 12,600 runs.
name: locatello2019
note: >-
  This is a laptop-sized version, with one regularisation strength for each method. Use --profile
  paper for the published grid.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
models:
  - {name: beta_vae, beta: 2, <<: &small {architecture: mlp_small, lr: 1e-3}}
  - {name: annealed_vae, c_max: 25, anneal_steps: 1000, <<: *small}
  - {name: factor_vae, gamma: 10, critic_width: 128, <<: *small}
  - {name: dip_vae, variant: [I, II], lambda_od: 10, <<: *small}
  - {name: beta_tcvae, beta: 4, <<: *small}
seeds: 2
train: {steps: 3000}
metrics: [higgins, kim_mnih, mig, dci, modularity, sap_svc, reconstruction]

profiles:
  paper:
    name: locatello2019_paper
    note: The published grid. Test rows are held out here.
    dataset:
      - {name: dsprites, train_size: 687280}
      - {name: color_dsprites, train_size: 687280}
      - {name: noisy_dsprites, train_size: 687280}
      - {name: scream_dsprites, train_size: 687280}
      - {name: shapes3d, train_size: 430000}
      - cars3d
      - smallnorb
    models:
      - {name: beta_vae, beta: [1, 2, 4, 6, 8, 16], architecture: locatello}
      - {name: annealed_vae, c_max: [5, 10, 25, 50, 75, 100], architecture: locatello}
      - {name: factor_vae, gamma: [10, 20, 30, 40, 50, 100], critic_layers: 6, architecture: locatello}
      - {name: dip_vae, variant: [I, II], lambda_od: [1, 2, 5, 10, 20, 50], architecture: locatello}
      - {name: beta_tcvae, beta: [1, 2, 4, 6, 8, 10], architecture: locatello}
    seeds: 50
    train: {steps: 300000}
    metrics: [higgins, kim_mnih, mig, dci_boosted, modularity, sap_svc, reconstruction]
    checkpoints: {keep: none}
  example:
    name: locatello2019_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: beta_vae, beta: [1, 4], <<: *small}
      - {name: annealed_vae, c_max: [10, 50], anneal_steps: 1000, <<: *small}
      - {name: factor_vae, gamma: [10, 40], critic_width: 128, <<: *small}
      - {name: dip_vae, variant: I, lambda_od: [2, 20], <<: *small}
      - {name: beta_tcvae, beta: [2, 8], <<: *small}
    metrics: [higgins, kim_mnih, mig, dci, modularity, reconstruction]
    seeds: [101, 102, 103, 104, 105]
