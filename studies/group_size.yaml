# Section 5.9 of "Isolating Sources of Disentanglement in Variational Autoencoders" (Chen et al.
# 2018): how the classifier-based scores of plain VAEs depend on their group size L.
name: group_size
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
models:
  - {name: vae, architecture: mlp_small, lr: 1e-3}
seeds: 6
train: {steps: 3000}
metrics:
  - {name: higgins, group_size: [2, 8, 32, 128]}
  - {name: kim_mnih, group_size: [2, 8, 32, 128]}
  - mig

profiles:
  paper:
    name: group_size_paper
    note: The published protocol, with 20 VAEs. The steps and the values of L are our choices.
    dataset: {resolution: 64, train_size: 687280, test_size: 50000}
    models:
      - {name: vae, architecture: tcvae_mlp, lr: 1e-3}
    seeds: 20
    train: {steps: 18000, batch_size: 2048}
  example:
    name: group_size_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110]
