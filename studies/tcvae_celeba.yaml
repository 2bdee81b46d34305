# Figure 2 of "Isolating Sources of Disentanglement in Variational Autoencoders" (Chen et al. 2018):
# traversals of beta-VAE and beta-TCVAE on CelebA. See `bench compare --along bald:0:6 --along
# male:-6:6`. You must download CelebA yourself, and `bench data fetch celeba` says how.
name: tcvae_celeba
note: This is a laptop-sized version. Use --profile paper for the full size.

dataset: {name: celeba, resolution: 16, train_size: 30000, test_size: 3000}
models:
  - {name: beta_vae, beta: 4, <<: &small {latents: 32, architecture: mlp_small, lr: 1e-3}}
  - {name: beta_tcvae, beta: 4, <<: *small}
train: {steps: 3000}
metrics: [reconstruction, elbo]

profiles:
  paper:
    name: tcvae_celeba_paper
    note: >-
      The network is the one that the paper uses for 3D Faces. The number of latents, beta, the
      seeds and the steps are our choices.
    dataset: celeba
    models:
      - {name: beta_vae, beta: [4, 15], <<: &published {latents: 32, architecture: tcvae_conv, lr: 1e-3}}
      - {name: beta_tcvae, beta: [4, 15], <<: *published}
    seeds: 3
    train: {steps: 50000, batch_size: 512}
