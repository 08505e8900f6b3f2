name: scalewatch
description: Measure a push, a schedule or a pull request on your cluster, and judge it
inputs:
  study:
    description: The study file, or a folder with a study.yaml
    default: .
  token:
    description: For the history's branch, commit statuses and comments
    default: ${{ github.token }}
  explain:
    description: Whether to profile a culprit
    default: "true"
runs:
  using: composite
  steps:
    - name: Install scalewatch, unless the runner has it
      shell: bash
      run: |
        if ! command -v scalewatch; then
          python3 -m venv "$RUNNER_TEMP/scalewatch"
          "$RUNNER_TEMP/scalewatch/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
          mkdir "$RUNNER_TEMP/scalewatch/command"
          ln -s ../bin/scalewatch "$RUNNER_TEMP/scalewatch/command/"
          echo "$RUNNER_TEMP/scalewatch/command" >>"$GITHUB_PATH"
        fi
    - name: Measure and judge
      shell: bash
      env:
        STUDY: ${{ inputs.study }}
        GITHUB_TOKEN: ${{ inputs.token }}
        EXPLAIN: ${{ inputs.explain }}
      run: |
        options=()
        [[ $EXPLAIN == false ]] && options+=(--no-explain)
        exec scalewatch ci "${options[@]}" -- "$STUDY"
