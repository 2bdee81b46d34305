"""The name under which jobs that release 1 queued look for their code."""
