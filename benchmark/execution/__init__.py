"""What a study still lacks, and the jobs that do it."""
