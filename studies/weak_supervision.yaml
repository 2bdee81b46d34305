# The questions of Träuble et al. (2021). Does a correlation in the training data entangle the two
# correlated factors? Does that hurt a classifier that is tested on balanced data? Does training on
# pairs of images that differ in one factor undo it?
name: weak_supervision
note: >-
  This is the laptop size (small networks, 32 x 32 images, short training). Use --profile paper for
  the published protocol.

dataset: {name: dsprites, resolution: 32}
regimes:
  - independent
  - {name: correlated, factors: [scale, pos_x], sigma: 0.1}
models:
  - {name: beta_vae, beta: 4, <<: &small {architecture: mlp_small, lr: 1e-3}}
  - {name: ada_gvae, beta: 4, <<: *small}
seeds: [11, 12, 13, 14, 15]
train: {steps: 4000}
metrics:
  - mig
  - pairwise_entanglement
  # The probe learns from balanced rows, and from the model's own training rows.
  - {name: downstream, sizes: [1000], fit_on: [test, train], leave_out: [shape, orientation, pos_y]}

profiles:
  # Their observational study. Needs a GPU, and the Shapes3D file.
  paper:
    name: weak_supervision_paper
    note: >-
      This is the published protocol. As in the paper, it is also scored on the training
      distribution. The paper draws the correlated factors from a band with straight edges, and we
      draw them from a Gaussian band of the same nominal width.
    dataset: {name: shapes3d, resolution: 64}
    regimes:
      - independent
      - name: correlated
        factors: [[scale, orientation], [object_hue, orientation], [object_hue, scale]]
        sigma: [0.2, 0.4, 0.7]
    models:
      - {name: beta_vae, beta: &betas [1, 2, 4, 6, 8, 16], architecture: locatello}
      - {name: ada_gvae, beta: *betas, architecture: locatello}
    seeds: 5
    train: {steps: 300000}
    score: {splits: [test, train]}
    metrics:
      - mig
      - dci_boosted
      - {name: pairwise_entanglement, importance: [information, boosted]}
      - {name: downstream, probe: boosted, fit_on: [test, train]}

  # Each method that uses pairs or labels, beside a plain VAE.
  methods:
    name: weak_supervision_methods
    note: Small networks on 32 x 32 images, with each method's published defaults.
    regimes: [independent]
    models:
      - {name: vae, <<: *small}
      - {name: gvae, <<: *small}
      - {name: mlvae, <<: *small}
      - {name: ada_gvae, <<: *small}
      - {name: ada_mlvae, <<: *small}
      - {name: slow_vae, batch_size: 32, <<: *small}
      - {name: s2_vae, <<: *small}
    seeds: [11, 12, 13]
    train: {steps: 3000}
    metrics: [mig, {name: dci, trees: 10}, reconstruction]

  example:
    name: weak_supervision_example
    note: This study is sized for a CPU, and is far smaller than the published one.

  # Here the second image of a pair may break the correlation. Compare it with the profile
  # `example`.
  interventional:
    name: weak_supervision_interventional
    regimes: [{name: correlated, factors: [scale, pos_x], sigma: 0.1}]
    models:
      - {name: ada_gvae, beta: 4, pairing: interventional, <<: *small}
