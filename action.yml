name: jaxcheck
description: Find reproducibility and portability faults in PyTorch and JAX code.
inputs:
  args:
    description: Paths and options for `jaxcheck lint`, quoted as in a shell. Nothing is expanded.
    default: ""
  python-version:
    description: The Python that runs jaxcheck.
    default: "3.13"
  sarif-file:
    description: Where to write a SARIF report, besides the annotations.
    default: ""
  working-directory:
    description: The directory to run in.
    default: .
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - name: Install jaxcheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/jaxcheck"
        export PATH="$RUNNER_TEMP/jaxcheck/bin:$RUNNER_TEMP/jaxcheck/Scripts:$PATH"
        python -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
    - name: Lint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs pass through the environment, so that they are never read as shell code.
      env:
        ARGS: ${{ inputs.args }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        export PATH="$RUNNER_TEMP/jaxcheck/bin:$RUNNER_TEMP/jaxcheck/Scripts:$PATH"
        python -I - <<'PYTHON'
        import os, shlex, subprocess, sys

        lint = [sys.executable, "-I", "-m", "jaxcheck", "lint"]
        arguments = shlex.split(os.environ["ARGS"])
        if os.environ["SARIF_FILE"]:
            with open(os.environ["SARIF_FILE"], "wb") as report:
                subprocess.run([*lint, "--format", "sarif", *arguments], stdout=report)
        sys.exit(subprocess.run([*lint, "--format", "github", *arguments]).returncode)
        PYTHON
