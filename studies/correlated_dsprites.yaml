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

profiles:
  # Table 1 of "Unsupervised Disentanglement Learning by Intervention". Needs a GPU.
  paper:
    name: correlated_dsprites_paper
    note: >-
      This is the published protocol. The strength of the correlation (sigma), the number of steps
      and beta are our choices.
    dataset: {resolution: 64, train_size: 200000, test_size: 50000}
    models:
      - {name: factor_vae, gamma: [10, 40]}
      - {name: beta_tcvae, beta: 6, architecture: tcvae_mlp, lr: 1e-3, batch_size: 2048, steps: 18000}
      - {name: infogan_cr, steps: 322560}
      - intervention
    seeds: 10
    train: {steps: 300000}
    metrics: [mig, kim_mnih, higgins, dci, sap, irs, translation, reconstruction]

  # The same question, with the papers' convolutional network. The learning rate is that of Burgess
  # et al. (2018).
  conv:
    name: correlated_dsprites_conv
    note: The published network and images, with a thirtieth of the published steps and half the batch.
    dataset: {resolution: 64}
    models:
      - {name: beta_vae, beta: 4, lr: 5e-4}
      - {name: beta_tcvae, beta: 4, lr: 5e-4}
    seeds: 5
    train: {steps: 10000, batch_size: 32}

  # Our variant of the intervention model against a plain autoencoder.
  ablation:
    name: intervention_ablation
    note: >-
      This study trains small networks on 16 x 16 images. Its seeds were not used to choose the
      loss.
    dataset: {resolution: 16}
    regimes: [independent]
    models:
      - {name: intervention, translator: pixels, architecture: mlp_small, lr: 1e-3}
      - {name: intervention, translator: pixels, architecture: mlp_small, lr: 1e-3, lambda_1: 0, lambda_2: 0, lambda_3: 0}
    seeds: &fresh [41, 42, 43, 44, 45]
    train: {steps: 2000}
    metrics: [mig, dci, sap, reconstruction]

  # InfoGAN-CR against its own untrained encoder: see `bench report --sweep step`.
  infogan:
    name: infogan_small
    note: >-
      This study trains small networks on 16 x 16 images. Its seeds were not used to choose the
      settings.
    dataset: {resolution: 16}
    regimes: [independent]
    models:
      - {name: infogan_cr, architecture: infogan_small, latents: 3, lambda_info: 0.2, switch: 0.5}
    seeds: *fresh
    train: {steps: 2000}
    score: {steps: [0]}
    metrics: [mig, dci, sap]

  example:
    name: correlated_dsprites_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: beta_vae, beta: 4, <<: &small {architecture: mlp_small, lr: 1e-3}}
      - {name: beta_tcvae, beta: 4, <<: *small}
      - {name: factor_vae, gamma: [10, 40], critic_width: 256, critic_layers: 3, <<: *small}
      - {name: intervention, translator: pixels, <<: *small}
    seeds: 5
    train: {steps: 4000}
    metrics: [mig, kim_mnih, higgins, dci, sap, irs, reconstruction]
