# The commands run in turn, in a folder that has results.db.example and examples/.
# `figures` names the files to show, each with its caption. Every kind of figure belongs here.
Reports:
  - title: Scores
    command: bench report --db results.db.example --study correlated_dsprites_example --metrics mig,dci.disentanglement --out scores.png
    figures:
      scores.png: The score of every seed, after training on independent and on correlated factors.
  - title: Scores by factor
    command: bench report --db results.db.example --study correlated_dsprites_conv --per-factor --metrics mig --format png --out factors/
    figures:
      factors/factors-*.png: Each factor's score in each regime.
      factors/factor-drops-*.png: How much each factor lost through the correlation.
  - title: Differences from a baseline
    command: bench report --db results.db.example --study hfvae_dsprites_example --against beta_vae --metrics mig,kim_mnih --out against.png
    figures:
      against.png: Each model's difference from the β-VAE.
  - title: Agreement between metrics
    command: bench report --db results.db.example --study locatello2019_example --spearman --metrics mig,higgins,modularity,reconstruction --format png --out spearman/
    figures:
      spearman/spearman-dsprites-*.png: Rank correlations over all runs.
      spearman/spearman-methods-*.png: The same correlations within each method.
  - title: Runs on which two metrics disagree
    command: bench report --db results.db.example --study locatello2019_example --disagree higgins modularity --out disagree.png
    figures:
      disagree.png: All runs, with a ring around the five whose ranks differ most.
  - title: A trade-off
    command: bench report --db results.db.example --study tc_and_mig_example --tradeoff reconstruction mig_sampling --out tradeoff.png
    figures:
      tradeoff.png: Two scores of each setting, and the Pareto front.
  - title: A sweep
    command: bench report --db results.db.example --study tc_and_mig_example --sweep beta --metrics mig_sampling --out sweep.png
    figures:
      sweep.png: A score against a setting.
  - title: Sources of variance
    command: bench report --db results.db.example --study locatello2019_example --variance --out variance.png
    figures:
      variance.png: How much of each score's variance is due to the method, its settings and the seed.
  - title: Tuning
    command: bench report --db results.db.example --study tuned_dsprites --tuning --format png --out tuning/
    figures:
      tuning/trials-*-beta_vae-*.png: The trials of one model.
      tuning/budget-*.png: The best score to expect from each number of trials.
  - title: Training curves
    command: bench report --db results.db.example --study correlated_dsprites --regime independent --curves --out curves.png
    figures:
      curves.png: Each term of the loss during training.
  - title: Learned values
    command: bench report --db results.db.example --study isa_tradeoff_more_seeds --learned --out learned.png
    figures:
      learned.png: The exponents that ISA-VAE's prior learned, sorted within each run.
Pictures of models:
  - title: One run
    command: |
      bench run examples/discs.yaml --workers 1
      bench show best --out run/
    figures:
      run/reconstructions.png: Images and their reconstructions.
      run/samples.png: Samples from the prior.
      run/traversals.png: Each latent moves while the others are fixed.
      run/traversals.gif: The same, as an animation.
      run/neighbours.png: For each latent, an image and the three that are nearest to it in that latent.
      run/latents.png: Each latent's mean against each factor.
      run/information.png: How much each latent holds about the image.
      run/matrix.png: Each metric's matrix of latents against factors.
      run/curves.png: The run's training curves.
  - title: One run's learned prior
    command: bench show best --db results.db.example --study isa_tradeoff_more_seeds --model isa_vae --where learn_exponents=true --metric mig_sampling --out isa/
    figures:
      isa/learned-exponents.png: The exponent of each subspace.
  - title: Runs side by side
    command: bench compare --split held_out --along size --out comparison/
    figures:
      comparison/reconstructions.png: Large discs on the right, which neither model saw in training.
      comparison/along-size.png: The latent of each model that follows the size most closely.
      comparison/values-size.png: That latent's values on the training rows and on the withheld ones.
Data and metrics:
  - title: A regime
    command: bench data preview dsprites --regime correlated --out preview.png
    figures:
      preview.png: Some training images, beside the joint distribution of the two correlated factors.
  - title: An audit
    command: bench audit mig dci_lasso sap_r2 modularity irs --rows 2000 --out audit.png
    figures:
      audit.png: What each metric makes of sound and of flawed codes.
