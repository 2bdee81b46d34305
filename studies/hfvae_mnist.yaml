# Sections 6.1 and 6.3 of "Hierarchical Disentangled Representations" (Esmaeili et al. 2018): a
# discrete latent for the class, and Gaussian ones for the style. `bench show RUN` draws the
# traversals and the information in each latent. The first run downloads both data sets.
name: hfvae_mnist
note: This is a laptop-sized version. Use --profile paper for the published protocol.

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
    note: >-
      This is the published protocol. Beta and gamma are the values for dSprites, and the seeds and
      steps are our choices.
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
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: beta_vae, beta: 4, <<: *published}
      - {name: beta_svae, beta: 4, classes: 10, <<: *published}
      - {name: hfvae, head_start: 500, logit_gain: 4, beta: 4, gamma: 3, classes: 10, <<: *published}
    dataset: {name: mnist, test_size: 3000}
    seeds: [101, 102, 103, 104, 105]

  # The claim of section 6.3 holds if the paper's HFVAE leads beta-SVAE in class_recovery, with p <
  # 0.05.
  controls:
    name: hfvae_mnist_controls
    note: >-
      This study has the small size and the seeds of the profile example, and adds the paper's own
      HFVAE.
    dataset: {name: mnist, test_size: 3000}
    models:
      - {name: beta_svae, beta: 4, classes: 10, <<: *published}
      - {name: hfvae, beta: 4, gamma: 3, classes: 10, <<: *published}
      - {name: hfvae, head_start: 500, logit_gain: 4, beta: 4, gamma: 3, classes: 10, <<: *published}
    seeds: [101, 102, 103, 104, 105]
  fashion:
    name: hfvae_fashion
    note: Small networks on 14 x 14 images, on fresh seeds.
    dataset: {name: fashion_mnist, resolution: 14, test_size: 3000}
    models:
      - {name: beta_svae, beta: 4, classes: 10, <<: &small {architecture: mlp_small, lr: 1e-3}}
      - {name: hfvae, beta: 4, gamma: 3, classes: 10, <<: *small}
      - {name: hfvae, head_start: 500, logit_gain: 4, beta: 4, gamma: 3, classes: 10, <<: *small}
    seeds: [201, 202, 203, 204, 205]
    train: {batch_size: 64}
    metrics: [class_recovery, reconstruction]
