# Sections 6.1 and 6.3 of "Hierarchical Disentangled Representations" (Esmaeili et al. 2018): a
# discrete latent for the class, and Gaussian ones for the style. `bench show RUN` draws the
# traversals and the information in each latent. The first run downloads both data sets.
name: hfvae_mnist
note: Laptop size. Use --profile paper for the published protocol.

dataset: [{name: mnist, test_size: 3000}, {name: fashion_mnist, test_size: 3000}]
models:
  - {name: beta_vae, beta: 4, <<: &published {architecture: hfvae_mnist, lr: 1e-3}}
  - {name: beta_svae, beta: 4, classes: 10, <<: *published}
  - {name: hfvae, beta: 4, gamma: 3, classes: 10, <<: *published}
train: {steps: 2000, batch_size: 128}
metrics: [class_recovery, explicitness, reconstruction, elbo]

profiles:
  paper:
    name: hfvae_mnist_paper
    note: The published protocol. Beta and gamma are dSprites'; the seeds and steps are ours.
    dataset: [mnist, fashion_mnist]
    seeds: 10
    train: {steps: 25000, batch_size: 512}

  # Does the discrete variable find the digit?
  classes:
    name: hfvae_classes
    dataset: mnist
    models:
      - {name: hfvae, classes: 10, head_start: 500, logit_gain: 4, <<: *published}
      - {name: hfvae, classes: 10, <<: *published}
    seeds: [41, 42, 43]
    train: {steps: 2000}
    metrics: [class_recovery, reconstruction]
  example:
    name: hfvae_mnist_example
    note: A CPU study, far below the published protocol.
    models:
      - {name: beta_vae, beta: 4, <<: *published}
      - {name: beta_svae, beta: 4, classes: 10, <<: *published}
      - {name: hfvae, head_start: 500, logit_gain: 4, beta: 4, gamma: 3, classes: 10, <<: *published}
    dataset: {name: mnist, test_size: 3000}
    seeds: [101, 102, 103, 104, 105]
