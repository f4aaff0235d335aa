name: gpugate
description: Fail the job unless the runner's GPUs meet a requirement profile
branding:
  icon: cpu
  color: green
inputs:
  profile:
    description: Built-in names or paths, one on each line. With neither this nor `require`, gpugate.toml is used, or else pyproject.toml.
    default: ""
  require:
    description: More rules, one on each line, such as `cuda.device.memory >= 16 GiB`.
    default: ""
  arguments:
    description: More arguments for `gpugate check`, one on each line, such as `--verify`.
    default: ""
outputs:
  verdict:
    description: "`pass`, `fail`, `unknown`, or `error` for a bad profile or argument."
    value: ${{ steps.check.outputs.verdict }}
runs:
  using: composite
  steps:
    - id: check
      shell: bash
      # Inputs reach the script as variables, so that none of them can become shell code.
      env:
        PROFILE: ${{ inputs.profile }}
        REQUIRE: ${{ inputs.require }}
        MORE_ARGUMENTS: ${{ inputs.arguments }}
      run: bash "$GITHUB_ACTION_PATH/ci/action"
