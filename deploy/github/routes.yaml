# Posts the routes' differences on a pull request, and applies them on merge. Copy it to
# .github/workflows/ in the repository that has the routes/ folder. docs/fleet.md lists the
# repository variables and the two roles that it needs.
name: routes

on:
  pull_request:
    branches: [main]
    paths: [routes/**]
  push:
    branches: [main]
    paths: [routes/**]
  # To apply again what --skip-busy left out.
  workflow_dispatch:

permissions: {}

# Values reach the scripts only as variables, so that no branch name or title is ever run.
env:
  CANARYSYNC_STACK: ${{ vars.CANARYSYNC_STACK }}
  ARCHIVE_URL: ${{ vars.CANARYSYNC_ARCHIVE_URL }}
  ARCHIVE_SHA256: ${{ vars.CANARYSYNC_ARCHIVE_SHA256 }}

defaults:
  run:
    shell: bash

jobs:
  diff:
    # A fork's pull request gets no role, and could not be commented on.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    concurrency:
      group: routes-diff-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install canarysync
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output cli.tar.gz "$ARCHIVE_URL"
          echo "$ARCHIVE_SHA256  cli.tar.gz" | sha256sum --check
          mkdir cli
          tar -xzf cli.tar.gz -C cli --strip-components 1
          echo "$PWD/cli" >> "$GITHUB_PATH"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          aws-region: ${{ vars.CANARYSYNC_REGION }}
          role-to-assume: ${{ vars.CANARYSYNC_READ_ONLY_ROLE }}
      - name: Compare
        id: compare
        run: canarysync diff -f routes --prune --skip-busy --format markdown > "$RUNNER_TEMP/diff.md"
      # A refusal fails the job, and the comment says why.
      - name: Comment
        if: ${{ !cancelled() && steps.compare.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file "$RUNNER_TEMP/diff.md"

  apply:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: routes
    permissions:
      contents: read
      id-token: write
    concurrency:
      group: routes-apply
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v5
        with:
          # The newest commit: running an old job again must not prune what was added since.
          ref: main
          persist-credentials: false
      - name: Install canarysync
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output cli.tar.gz "$ARCHIVE_URL"
          echo "$ARCHIVE_SHA256  cli.tar.gz" | sha256sum --check
          mkdir cli
          tar -xzf cli.tar.gz -C cli --strip-components 1
          echo "$PWD/cli" >> "$GITHUB_PATH"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          aws-region: ${{ vars.CANARYSYNC_REGION }}
          role-to-assume: ${{ vars.CANARYSYNC_OPERATOR_ROLE }}
      # A route that was skipped, or did not converge, exits 3 and fails the job.
      - name: Apply
        run: |
          reason="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/commit/$(git rev-parse HEAD)"
          canarysync apply -f routes --prune --yes --skip-busy --wait --timeout 30m --reason "$reason"
