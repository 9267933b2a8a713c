name: warpwise
description: Check a CUDA program for bugs and slow code on a Linux runner that has no GPU
branding:
  icon: cpu
  color: green

inputs:
  run:
    description: >-
      What follows `warpwise run`, such as `--gpu a100 src/app.cu -- small`. Quotes group words, and
      nothing is expanded. When it is empty, warpwise is only put in PATH for later steps.
    default: ""
  fail-on:
    description: "The level of finding that fails the step: error, warning or never"
    default: error
  baseline:
    description: A saved JSON report whose findings do not fail the step
    default: ""
  working-directory:
    description: The folder to run in
    default: "."

outputs:
  json:
    description: The path of the report, which can be the next baseline
    value: ${{ steps.run.outputs.json }}
  sarif:
    description: The path of the findings, for github/codeql-action/upload-sarif
    value: ${{ steps.run.outputs.sarif }}
  html:
    description: The path of the report as one web page
    value: ${{ steps.run.outputs.html }}

runs:
  using: composite
  steps:
    - id: key
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" key'
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/warpwise/wheel
        key: ${{ steps.key.outputs.key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" install'
    - id: run
      if: inputs.run != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_BASELINE: ${{ inputs.baseline }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" run'
