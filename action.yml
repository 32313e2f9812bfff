name: Tokenizer equivalence
description: Checks that a tokenizer gives the same tokens as the reference, or as another tokenizer.
branding:
  icon: check-circle
  color: green

inputs:
  models:
    description: MODELs, one per line. Empty means every embedded model.
    default: ""
  against:
    description: SUBJECTs, one per line. Empty means the engines that read the models.
    default: ""
  oracle:
    description: The SUBJECT that counts as right. Empty means the reference.
    default: ""
  known:
    description: Your file of accepted differences.
    default: ""
  seed:
    description: The seed of the generated inputs.
    default: ""
  shard:
    description: I/N, to run one part of the cases.
    default: ""
  arguments:
    description: Further arguments of `equivalence check`, one per line, such as `--corpus=data`.
    default: ""
  report:
    description: The folder for the reports.
    default: equivalence-report
  artifact:
    description: The name under which the reports are uploaded. It must differ between jobs. Empty means no upload.
    default: equivalence-report
  python-version:
    description: The Python that runs the gate. The job's own Python is left as it is.
    default: "3.12"

outputs:
  status:
    description: 0 for no new difference, 1 for a difference, 2 if something went unchecked.
    value: ${{ steps.check.outputs.status }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install the gate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # In a container or on a self-hosted runner, this Python cannot find its libpython unaided.
        if ! "$PYTHON" -c '' 2>/dev/null; then
          libraries="$(dirname "$(dirname "$PYTHON")")/lib"
          export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
          echo "libraries=$LD_LIBRARY_PATH" >> "$GITHUB_OUTPUT"
        fi
        "$PYTHON" -m venv "$RUNNER_TEMP/equivalence"
        bin="$RUNNER_TEMP/equivalence/bin"
        if [ "$RUNNER_OS" = Windows ]; then bin="$RUNNER_TEMP/equivalence/Scripts"; fi
        "$bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
        echo "command=$bin/equivalence" >> "$GITHUB_OUTPUT"

    # Inputs reach the shell as variables, and the gate as whole arguments: none is ever read as code.
    - id: check
      name: Check
      shell: bash
      env:
        GATE: ${{ steps.install.outputs.command }}
        LIBRARIES: ${{ steps.install.outputs.libraries }}
        MODELS: ${{ inputs.models }}
        AGAINST: ${{ inputs.against }}
        ORACLE: ${{ inputs.oracle }}
        KNOWN: ${{ inputs.known }}
        SEED: ${{ inputs.seed }}
        SHARD: ${{ inputs.shard }}
        ARGUMENTS: ${{ inputs.arguments }}
        REPORT: ${{ inputs.report }}
      run: |
        if [ -n "$LIBRARIES" ]; then export LD_LIBRARY_PATH="$LIBRARIES"; fi
        arguments=("--report=$REPORT")
        add() {
          while IFS= read -r line; do
            line="${line%$'\r'}"
            if [ -n "$line" ]; then arguments+=("$1$line"); fi
          done <<< "$2"
        }
        add --against= "$AGAINST"
        add --oracle= "$ORACLE"
        add --known= "$KNOWN"
        add --seed= "$SEED"
        add --shard= "$SHARD"
        add "" "$ARGUMENTS"
        arguments+=(--)
        add "" "$MODELS"

        rm -f -- "$REPORT/report.md"
        status=0
        "$GATE" check "${arguments[@]}" || status=$?
        echo "status=$status" >> "$GITHUB_OUTPUT"
        if [ -f "$REPORT/report.md" ]; then
          cat -- "$REPORT/report.md" >> "$GITHUB_STEP_SUMMARY"
        else
          echo "## Tokenizer equivalence: could not run. The log says why." >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"

    - name: Upload the reports
      if: ${{ !cancelled() && inputs.artifact != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.report }}
        if-no-files-found: ignore
