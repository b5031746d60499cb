name: pairbench
description: Compares a pull request with its base, for the same results, and keeps the evidence.

inputs:
  command:
    description: What to time, as `pairbench compare` takes it. A command, or FILE.py:FUNCTION.
    required: true
  options:
    description: Options of `pairbench compare`, one on each line, as `--name value`. Nothing is quoted.
    default: ""
  base:
    description: The commit, branch or tag to compare with. By default, the pull request's base.
    default: ""
  working-directory:
    description: The directory in which to run the command.
    default: .
  artifact-name:
    description: The name under which the archive and its JUnit report are uploaded.
    default: pairbench
  pairbench:
    description: The path of an installed pairbench. By default, the action builds its own.
    default: ""

outputs:
  status:
    description: The exit status of `pairbench compare`.
    value: ${{ steps.compare.outputs.status }}
  folder:
    description: The directory with archive.tar.gz and junit.xml.
    value: ${{ steps.compare.outputs.folder }}

runs:
  using: composite
  steps:
    # Inputs are passed in environment variables, so that the shell never evaluates them.
    - id: compare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_PAIRBENCH: ${{ inputs.pairbench }}
        PULL_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: '"$GITHUB_ACTION_PATH/packaging/action"'
    - if: ${{ !cancelled() && steps.compare.outputs.folder }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.compare.outputs.folder }}
