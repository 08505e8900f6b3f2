# Measures each push to the branch, each night, and pull requests. See docs/ci.md of scalewatch.
name: scalewatch
on:
  push:
    branches: [<< branch >>]
  schedule:
    - cron: << schedule >>
  workflow_dispatch:
  pull_request:
    branches: [<< branch >>]
    types: [opened, reopened, synchronize, labeled]
permissions: {}

jobs:
  branch:
    if: github.event_name != 'pull_request'
    runs-on: self-hosted  # With scalewatch on its PATH.
    timeout-minutes: 1440
    concurrency: scalewatch-${{ github.event_name }}
    permissions:
      contents: write  # For the history's branch, and the site's.
      pages: write  # A push with this token starts no build of the site, so scalewatch asks for one.
      statuses: write
      pull-requests: write  # To tell a merged pull request that it is the culprit.
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: << command >>
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # A pull request's code runs as the runner's user. A fork's is measured only when the label
  # `benchmark` is added, which approves its present head.
  pull-request:
    if: >-
      github.event_name == 'pull_request' &&
      ((github.event.action == 'labeled' && github.event.label.name == 'benchmark') ||
       (github.event.action != 'labeled' &&
        github.event.pull_request.head.repo.full_name == github.repository &&
        github.event.pull_request.user.type != 'Bot'))
    runs-on: self-hosted
    timeout-minutes: 1440
    concurrency:
      group: scalewatch-pull-request-${{ github.event.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      statuses: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: << command >>
        env:
          GITHUB_TOKEN: ${{ github.token }}
