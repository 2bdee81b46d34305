# The questions of Träuble et al. (2021). Does a correlation entangle the correlated pair? Does that
# hurt a classifier on balanced rows? Do pairs of images, which differ in one factor, undo it?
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
      The published protocol, scored on the training distribution too, as they do. Their band has
      straight edges, and ours is a Gaussian of the same nominal widths.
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
    note: A CPU study, far below the published protocol.

  # Pairs that may leave the band, to set beside the example's.
  interventional:
    name: weak_supervision_interventional
    regimes: [{name: correlated, factors: [scale, pos_x], sigma: 0.1}]
    models:
      - {name: ada_gvae, beta: 4, pairing: interventional, <<: *small}
