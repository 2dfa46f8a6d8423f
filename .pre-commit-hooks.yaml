- id: jaxcheck
  name: jaxcheck
  description: Find reproducibility and portability faults in PyTorch and JAX code.
  # A commit that newly traces a helper does not touch the helper's file, hence --follow-calls.
  entry: jaxcheck lint --force-exclude --follow-calls
  language: python
  types_or: [python, jupyter, yaml]
  # One process reads the project once; batches would each read it again.
  require_serial: true

- id: jaxcheck-run
  name: jaxcheck run
  description: Rerun the project's training scripts, and compare the runs bit for bit.
  entry: jaxcheck run
  # The scripts need the project's own environment, so jaxcheck must be installed there.
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-push]
  minimum_pre_commit_version: "3.2.0"
