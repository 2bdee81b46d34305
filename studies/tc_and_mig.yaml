# Figures 1 and 3 of "Isolating Sources of Disentanglement in Variational Autoencoders" (Chen et
# al. 2018): beta against total correlation and MIG.
# See `bench report --tradeoff total_correlation mig_sampling`.
name: tc_and_mig
note: >-
  This is a laptop-sized version. Use --profile paper for the published protocol, and paper_faces
  for 3D Faces.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
models:
  - {name: beta_vae, beta: [1, 2, 4], architecture: mlp_small, lr: 1e-3}
  - {name: beta_tcvae, beta: [2, 4, 8], architecture: mlp_small, lr: 1e-3}
seeds: 2
train: {steps: 3000}
metrics:
  - {name: mig_sampling, factors: [scale, orientation, pos_x, pos_y]} # the authors leave shape out
  - mig
  - total_correlation
  - elbo
  - higgins

profiles:
  paper:
    name: tc_and_mig_paper
    note: The published protocol, with 40 seeds. The steps are our choice.
    dataset: {resolution: 64, train_size: 687280, test_size: 50000}
    models:
      - {name: beta_vae, beta: &betas [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], architecture: tcvae_mlp, lr: 1e-3}
      - {name: beta_tcvae, beta: *betas, prior: [normal, flow], architecture: tcvae_mlp, lr: 1e-3}
    seeds: 40
    train: &long {steps: 18000, batch_size: 2048}
  paper_faces:
    name: tc_and_mig_faces
    note: The published protocol on 3D Faces, which you must supply. The steps are our choice.
    dataset: faces3d
    models:
      - {name: beta_vae, beta: *betas, architecture: tcvae_conv, lr: 1e-3}
      - {name: beta_tcvae, beta: *betas, prior: [normal, flow], architecture: tcvae_conv, lr: 1e-3}
    seeds: 40
    train: *long
    metrics:
      - {name: mig_sampling, factors: [azimuth, elevation, lighting]}
      - total_correlation
      - elbo
  example:
    name: tc_and_mig_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    seeds: [101, 102, 103, 104, 105]

  # Figures 1c and 1d, which compare InfoGAN with the autoencoders. InfoGAN has no posterior to
  # sample from, so all models are scored with `mig` in place of `mig_sampling`.
  paper_infogan:
    name: tc_and_mig_infogan
    note: InfoGAN's settings are those of Lin et al., since the paper gives none. Beta and the steps are our choices.
    dataset: {resolution: 64, train_size: 687280, test_size: 50000}
    models:
      - {name: vae, <<: &published {architecture: tcvae_mlp, lr: 1e-3}}
      - {name: beta_vae, beta: 4, <<: *published}
      - {name: beta_tcvae, beta: 6, <<: *published}
      - {name: infogan, steps: 322560, batch_size: 64}
    seeds: 40
    train: *long
    metrics: [{name: mig, leave_out: [shape]}]
