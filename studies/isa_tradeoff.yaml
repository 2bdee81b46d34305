# Figures 5 and 6 of the ISA-VAE paper (Stühmer et al.): MIG against reconstruction, with a prior
# of independent subspaces. See `bench report --tradeoff reconstruction mig_sampling`.
name: isa_tradeoff
note: >-
  This is a laptop-sized version. Use --profile paper for the published protocol, and paper_faces or
  paper_cars for the paper's experiments with learned exponents.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
models:
  - {name: beta_vae, <<: &small {beta: [1, 2], latents: 20, architecture: mlp_small, lr: 1e-3}}
  - {name: isa_vae, learn_exponents: [false, true], <<: *small}
seeds: 2
train: {steps: 3000}
metrics:
  - {name: mig_sampling, factors: [scale, orientation, pos_x, pos_y]}
  - mig
  - reconstruction

profiles:
  paper:
    name: isa_tradeoff_paper
    note: The published protocol (tables 1 and A.4), with 50 seeds and 20 epochs.
    dataset: {resolution: 64, train_size: 687280, test_size: 50000}
    models:
      - name: beta_vae
        beta: &betas [1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6]
        <<: &mlp {latents: 20, architecture: tcvae_mlp, lr: 1e-3}
      - {name: beta_tcvae, beta: *betas, <<: *mlp}
      - {name: isa_vae, beta: *betas, <<: *mlp}
      - {name: isa_tcvae, beta: *betas, <<: *mlp}
      - {name: factor_vae, gamma: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], <<: *mlp}
    seeds: 50
    train: {steps: 7200, batch_size: 2048}
  paper_faces:
    name: isa_tradeoff_faces
    note: >-
      This trains for 1,500 epochs on 3D Faces, which you must supply. The paper states both 10
      latents and five subspaces of four latents, and we use the latter.
    dataset: faces3d
    models:
      - name: beta_vae
        beta: &face_betas [1, 1.5, 2, 2.5, 3, 4]
        <<: &conv {latents: 20, architecture: tcvae_conv, lr: 1e-3}
      - {name: beta_tcvae, beta: *face_betas, <<: *conv}
      - {name: isa_vae, beta: *face_betas, p1: 1.9, <<: *conv}
      - {name: isa_vae, beta: [0.5, 1, 2, 3, 4, 5], learn_exponents: true, <<: *conv}
    seeds: 15
    train: {steps: 93000, batch_size: 2048}
    metrics: [{name: mig_sampling, factors: [azimuth, elevation, lighting]}, reconstruction]
  paper_cars:
    name: isa_tradeoff_cars
    note: Cars3D with learned exponents and 35 seeds. The network and the steps are our choices.
    dataset: cars3d
    models:
      - {name: beta_vae, beta: [1, 2, 3, 4], latents: 20}
      - {name: isa_vae, beta: [1, 2, 3, 4], learn_exponents: true}
    seeds: 35
    train: {steps: 300000}
    metrics: [mig, mig_sampling, reconstruction]
  example:
    name: isa_tradeoff_example
    note: This study is sized for a CPU, and is far smaller than the published one.
    models:
      - {name: beta_vae, beta: [1, 2, 4], <<: *small}
      - {name: isa_vae, beta: [1, 2, 4], <<: *small}
    seeds: [101, 102, 103, 104, 105]

  # The claim of section 4.1, at beta = 1. It holds if an ISA prior leads the normal prior in
  # mig_sampling, with p < 0.05.
  more_seeds:
    name: isa_tradeoff_more_seeds
    note: This study has the small size of the profile example, with its five seeds and five more.
    models:
      - {name: beta_vae, beta: 1, <<: *small}
      - {name: isa_vae, beta: 1, learn_exponents: [false, true], <<: *small}
    seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110]
