# Does `sae` find the atoms of a sparse dictionary? The claim holds if its mean MCC is at least 0.95
# without the normalisation of rows, which theory does not cover. No setting was tried beforehand.
name: sparse_dictionary
dataset: {name: known_truths.py:SparseDictionary, test_size: 5000}
models:
  - {name: sae, latents: 48, k: 3, normalise: [false, true], aux_k: 16, dead_after: 12800, lr: 3e-3}
  - {name: pca, latents: 32}
seeds: [11, 12, 13, 14, 15]
train: {steps: 3000, batch_size: 128, lr_schedule: cosine}
metrics: [mcc]
