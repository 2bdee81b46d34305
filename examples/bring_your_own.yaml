name: bring_your_own
dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 3000}
regimes: [left.py:Left]
models:
  - {name: my_loss.py:MyVAE, label: My VAE, architecture: mlp_small, lr: 1e-3}
  - {name: my_encoder.py:encode, label: Moments}
  - {name: pretrained, label: DINOv2, source: facebook/dinov2-small}
  - {name: pca, label: PCA}
seeds: 5
train: {steps: 3000}
metrics: [mig, med, {name: downstream, sizes: [100, 1000]}]
