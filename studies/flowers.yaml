# Section 5.5 of "Unsupervised Disentanglement Learning by Intervention": three blocks of latents
# on photographs. `bench show RUN` draws each block's nearest neighbours, as in its figure 5.
# The first run downloads 345 MB.
name: flowers
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: flowers102, resolution: 16}
models:
  - {name: factor_vae, latents: 48, block_size: 16, architecture: mlp_small, lr: 1e-3, critic_width: 128}
  - {name: intervention, latents: 48, block_size: 16, architecture: mlp_small, lambda_1: 1, lambda_2: 100}
train: {steps: 1000}
metrics: [translation, reconstruction]

profiles:
  paper:
    name: flowers_paper
    note: The published protocol. The steps are our choice.
    dataset: flowers102
    models:
      - {name: factor_vae, latents: 48, block_size: 16, architecture: intervention_flowers}
      - name: intervention
        latents: 48
        block_size: 16
        architecture: intervention_flowers
        lambda_1: 1
        lambda_2: 100
    seeds: 10
    train: {steps: 100000}
  example:
    name: flowers_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: factor_vae, latents: 48, block_size: 16, architecture: mlp_small, lr: 1e-3, critic_width: 128}
      - {name: intervention, translator: pixels, latents: 48, block_size: 16, architecture: mlp_small, lambda_1: 1, lambda_2: 100}
    seeds: [101, 102, 103, 104, 105]
