# Appendix C of "Unsupervised Disentanglement Learning by Intervention". The model trains without
# its translation loss L_diff, which is then used as a score to choose lambda_1 and lambda_2. The
# paper arrives at 0.25 and 10. `bench report --selection` shows what that way of choosing costs in
# the metrics that use labels.
name: intervention_lambdas
note: This is a laptop-sized version. Use --profile paper for the published protocol.

dataset: {name: dsprites, resolution: 16, train_size: 50000, test_size: 6000}
regimes:
  - {name: correlated, factors: [scale, pos_x], sigma: 0.2}
models:
  - {name: intervention, lambda_1: [0.25, 1], lambda_2: [10, 100], lambda_3: 0, architecture: mlp_small, lr: 1e-3}
seeds: 2
train: {steps: 1000}
metrics: [translation, mig, {name: dci, trees: 10}, reconstruction]

profiles:
  paper:
    name: intervention_lambdas_paper
    note: The paper gives no grid, so this one surrounds the values that it chose. The seeds and steps are ours.
    dataset: {resolution: 64, train_size: 200000, test_size: 50000}
    models:
      - {name: intervention, lambda_1: [0.0625, 0.25, 1, 4], lambda_2: [1, 10, 100], lambda_3: 0}
    seeds: 3
    train: {steps: 300000}
    metrics: [translation, mig, dci, sap, irs, reconstruction]
