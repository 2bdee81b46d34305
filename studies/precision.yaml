# Does training in bfloat16 change a conclusion? The same seeds train in bfloat16 and in float32.
name: precision
note: >-
  This is a laptop-sized version, though most CPUs are slow in bfloat16. Use --profile gpu for the
  full size.

dataset: {name: dsprites, resolution: 32, train_size: 50000, test_size: 6000}
models:
  - {name: beta_tcvae, beta: 4, architecture: mlp_small, lr: 1e-3}
seeds: 5
train: {steps: 1000, precision: [bfloat16, float32]}
metrics: [mig, sap, irs, reconstruction, elbo]

profiles:
  gpu:
    name: precision_gpu
    note: The full size, with the Triton kernels in bfloat16.
    dataset: dsprites
    models: [beta_tcvae, factor_vae]
    seeds: 16
    train: {steps: 150000}
  example:
    name: precision_example
    note: This study is sized for a CPU, and is far smaller than the profile gpu.
    seeds: [101, 102, 103, 104, 105]
