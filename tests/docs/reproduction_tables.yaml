# The tables of docs/reproduction.md, by section. Each row and column has its text there, and the
# words by which the section's reports name it. Together they pick one printed cell.
The first study:
  stubs: Network | Model
  columns:
    MIG, independent: mig independent
    Drop in MIG: mig drop
    DCI, independent: dci.disentanglement independent
    Drop in DCI: dci.disentanglement drop
  rows:
    - ["`mlp_small` | β-VAE", correlated_dsprites beta_vae]
    - ["| β-TCVAE", correlated_dsprites beta_tcvae]
    - ["`conv` | β-VAE", correlated_dsprites_conv beta_vae]
    - ["| β-TCVAE", correlated_dsprites_conv beta_tcvae]
Total correlation and MIG:
  stubs: Model | β
  columns: {MIG: mig_sampling, TC: total_correlation, ELBO: elbo}
  rows:
    - [β-VAE | 1, beta_vae beta=1]
    - ["| 2", beta_vae beta=2]
    - ["| 4", beta_vae beta=4]
    - [β-TCVAE | 2, beta_tcvae beta=2]
    - ["| 4", beta_tcvae beta=4]
    - ["| 8", beta_tcvae beta=8]
Group size:
  stubs: Score
  columns: {L = 2: group_size=2, 8: group_size=8, 32: group_size=32, 128: group_size=128}
  rows: [["`higgins`", higgins], ["`kim_mnih`", kim_mnih]]
HFVAE:
  stubs: Model
  columns:
    "`kim_mnih`": kim_mnih
    DCI: dci.disentanglement
    DCI minus our variant's: dci.disentanglement difference
    p: dci.disentanglement p
  rows: [[VAE, vae], [β-VAE, beta_vae], [β-SVAE, beta_svae], [β-TCVAE, beta_tcvae], ["HFVAE, our variant", hfvae]]
The discrete variable on MNIST: &classes
  stubs: Model
  columns: {"`class_recovery`": class_recovery, Reconstruction: reconstruction}
  rows: [[β-SVAE, beta_svae], [HFVAE, hfvae], ["HFVAE, our variant", hfvae variant]]
The discrete variable on Fashion-MNIST: *classes
ISA-VAE:
  stubs: β
  columns:
    "β-VAE: MIG": beta_vae mig_sampling
    "β-VAE: reconstruction": beta_vae reconstruction
    "ISA-VAE: MIG": isa_vae mig_sampling
    "ISA-VAE: reconstruction": isa_vae reconstruction
  rows: [[1, beta=1], [2, beta=2], [4, beta=4]]
ISA-VAE on ten seeds:
  stubs: Prior
  columns: {MIG: mig_sampling, Reconstruction: reconstruction}
  rows:
    - [Normal, beta_vae]
    - [ISA, learn_exponents=false]
    - ["ISA, with learned exponents", learn_exponents=true]
FFVAE:
  stubs: α | γ
  columns: {MIG: mig, Parity gap: fairness.parity_gap, Accuracy: fairness.accuracy}
  rows:
    - [0 | 10, alpha=0 gamma=10]
    - [0 | 50, alpha=0 gamma=50]
    - [300 | 10, alpha=300 gamma=10]
    - [300 | 50, alpha=300 gamma=50]
The intervention model:
  stubs: Model
  columns: {DCI: intervention_terms dci.disentanglement, MIG: mig, SAP: sap, IRS: irs}
  rows:
    - ["FactorVAE, γ = 40", factor_vae]
    - [The paper's model, intervention]
    - ["Our variant, `translator: pixels`", lambda_1=0.25 lambda_2=10 lambda_3=1]
    - [Our variant without L<sub>in</sub>, lambda_1=0 lambda_2=10]
    - [Our variant without L<sub>adv</sub>, lambda_1=0.25 lambda_2=0]
    - [Our variant without L<sub>diff</sub>, lambda_3=0]
    - [Our variant with L<sub>diff</sub> alone, lambda_1=0 lambda_2=0]
Correlated dSprites:
  stubs: Trained on | Model
  columns: {DCI: dci.disentanglement, SAP: sap, IRS: irs}
  rows:
    - [Independent | β-VAE, independent beta_vae]
    - ["| β-TCVAE", independent beta_tcvae]
    - ["| FactorVAE, γ = 10", independent factor_vae gamma=10]
    - ["| FactorVAE, γ = 40", independent factor_vae gamma=40]
    - ["| InfoGAN-CR", independent infogan_cr]
    - ["| Intervention, our variant `logits`", independent intervention correlated_dsprites_first]
    - ["| Intervention, our variant `pixels`", independent intervention correlated_dsprites_example]
    - [Correlated | β-VAE, correlated beta_vae]
    - ["| β-TCVAE", correlated beta_tcvae]
    - ["| FactorVAE, γ = 10", correlated factor_vae gamma=10]
    - ["| FactorVAE, γ = 40", correlated factor_vae gamma=40]
    - ["| InfoGAN-CR", correlated infogan_cr]
    - ["| Intervention, our variant `logits`", correlated intervention correlated_dsprites_first]
    - ["| Intervention, our variant `pixels`", correlated intervention correlated_dsprites_example]
Tuned with equal budgets:
  stubs: DCI on the test rows
  columns:
    Untuned: tuned_dsprites_untuned dci.disentanglement
    Tuned on balanced rows: tuned_dsprites dci.disentanglement
    Tuned on biased rows: tuned_dsprites_biased dci.disentanglement
  rows:
    - [β-VAE, beta_vae]
    - [β-TCVAE, beta_tcvae]
    - [FactorVAE, factor_vae]
    - ["Intervention, our variant", intervention]
Coloured MNIST:
  stubs: SAP
  columns: {Independent: sap independent, Correlated: sap correlated, Drop: sap drop}
  rows:
    - ["FactorVAE, γ = 10", factor_vae correlated_colored_mnist_example]
    - ["FactorVAE, γ = 40", factor_vae gamma=40]
    - [The paper's intervention model, intervention correlated_colored_mnist_controls]
    - [Our variant, intervention variant]
"`translation`":
  stubs: Study | Spearman's ρ with
  columns: {DCI: pooled dci.disentanglement, MIG: pooled mig, SAP: pooled sap}
  rows:
    - ["Earlier | `translation`, the paper's", translation correlated_dsprites_first]
    - ["Later | `translation`, the paper's", translation metric_agreement_example]
    - ["| `axis_translation`, our variant", axis_translation]
Seeds against methods:
  stubs: Share of variance
  columns: {Method: method, Hyperparameters: hyperparameters, Seed: seed}
  rows:
    - [MIG, mig]
    - [DCI, dci.disentanglement]
    - ["`kim_mnih`", kim_mnih]
    - [If only the seed mattered, mig chance]
Weak supervision:
  stubs: Model | Trained on
  columns:
    MIG: mig
    Entanglement of scale and x: pairwise_entanglement
    Of the other pairs: pairwise_entanglement.others
    Probe fitted on balanced rows: downstream fit_on=test
    On the training rows: downstream fit_on=train
  rows:
    - [β-VAE | Independent, beta_vae independent]
    - ["| Correlated", beta_vae correlated]
    - [Ada-GVAE | Independent, ada_gvae independent]
    - ["| Correlated, observational", ada_gvae correlated weak_supervision_example]
    - ["| Correlated, interventional", ada_gvae correlated weak_supervision_interventional]
Each weakly supervised method:
  stubs: Model
  columns: {MIG: mig, DCI: dci.disentanglement, Reconstruction: reconstruction}
  rows:
    - ["`vae`", vae]
    - ["`gvae`", gvae]
    - ["`mlvae`", mlvae]
    - ["`ada_gvae`", ada_gvae]
    - ["`ada_mlvae`", ada_mlvae]
    - ["`slow_vae`, at batch 32", slow_vae]
    - ["`s2_vae`", s2_vae]
Your own models in one study:
  stubs: Model
  columns: {MIG: mig, MED: med, "`downstream`": downstream}
  rows: [[My VAE, My VAE], [Moments of the image, Moments], [DINOv2-small, DINOv2], [PCA, PCA]]
Mixed sources:
  stubs: Model
  columns: {MIG: mig, MCC: mcc}
  rows:
    - ["`pca`", pca]
    - ["`vae`", vae]
    - ["`ica`", ica]
    - ["`bioae`", bioae]
    - ["`bioae` without its penalties, our variant", bioae without penalties]
    - ["`tripod`", tripod]
    - ["`tripod` without its penalties", tripod without penalties]
A sparse dictionary:
  stubs: Model
  columns: {MCC: mcc}
  rows:
    - ["`sae`, on the rows as they are", sae normalise=false]
    - ["`sae`, on normalised rows", sae normalise=true]
    - ["`pca`, with 32 latents", pca]
A nonlinear mixture:
  stubs: Model
  columns: {MCC: mcc}
  rows:
    - ["`contrastive` in a box, p = 1", box]
    - ["Unbounded, p = 1", unbounded p=1]
    - ["Unbounded, p = 2", unbounded p=2]
    - ["`ica`", ica]
Frozen features:
  stubs: Model | Trained on
  columns: {MIG: mig, MCC: mcc, "`downstream`": downstream}
  rows:
    - ["DINOv2's features themselves |", DINOv2 independent]
    - ["`sae` on them | Independent", sae independent]
    - ["| Correlated", sae correlated]
    - ["`contrastive` † | Independent", contrastive independent]
    - ["| Correlated", contrastive correlated]
    - ["`beta_tcvae` | Independent", beta_tcvae independent]
    - ["| Correlated", beta_tcvae correlated]
