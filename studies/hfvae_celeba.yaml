# Figure 8 of "Hierarchical Disentangled Representations" (Esmaeili et al. 2018): HFVAE and beta-VAE
# on CelebA. You must download CelebA yourself, and `bench data fetch celeba` says how.
name: hfvae_celeba
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: celeba, resolution: 16, train_size: 30000, test_size: 3000}
models:
  - {name: beta_vae, beta: 8, <<: &small {latents: 20, architecture: mlp_small, lr: 1e-3}}
  - {name: hfvae, beta: 5, gamma: 3, concrete: 0, bernoulli: 2, <<: *small}
train: {steps: 3000}
metrics: [reconstruction, elbo]

profiles:
  paper:
    name: hfvae_celeba_paper
    note: The published protocol. The seeds and steps are our choices.
    dataset: celeba
    models:
      - {name: beta_vae, beta: 8, <<: &published {latents: 20, architecture: hfvae_celeba, lr: 1e-3}}
      - {name: hfvae, beta: 5, gamma: 3, concrete: 0, bernoulli: 2, <<: *published}
    seeds: 3
    train: {steps: 50000, batch_size: 512}
  example:
    name: hfvae_celeba_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: beta_vae, beta: 8, <<: *small}
      - {name: hfvae, head_start: 500, logit_gain: 4, beta: 5, gamma: 3, concrete: 0, bernoulli: 2, <<: *small}
    seeds: [101, 102, 103, 104, 105]
