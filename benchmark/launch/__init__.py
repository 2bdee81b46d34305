"""Where jobs run (local workers or Slurm), and how they stand."""
