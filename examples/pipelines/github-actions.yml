# Copy this to .github/workflows/weft.yml. docs/guides/pipelines.md lists the environments and secrets that it needs.
name: Weft

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  # To repair drift, or to go on after a failure.
  workflow_dispatch:

permissions: {}

env:
  STACK: prod
  PULUMI_VERSION: 3.280.0
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  PULUMI_SKIP_UPDATE_CHECK: "true"

# One change at a time, from its canary to its last node. Previews stay out of that queue: it keeps only its newest run.
concurrency:
  group: weft-prod-${{ (github.event_name == 'push' || github.event_name == 'workflow_dispatch') && 'deploy' || github.run_id }}
  cancel-in-progress: false

defaults:
  run:
    shell: bash

# The runners must reach the cluster, and be new for each job: a pull request's code runs on them too.
jobs:
  preview:
    # A fork's pull request gets no secrets.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    environment: weft-read
    permissions:
      contents: read
      pull-requests: write
    timeout-minutes: 15
    steps:
      - &checkout
        uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - &node
        uses: actions/setup-node@a0853c24544627f65ddf259abe73b1d18a591444 # v5.0.0
        with:
          node-version: 22
          package-manager-cache: false
      - &install
        name: Install
        run: |
          curl -fsSL https://get.pulumi.com | sh -s -- --version "$PULUMI_VERSION" --install-root "$RUNNER_TEMP/pulumi" --no-edit-path
          echo "$RUNNER_TEMP/pulumi/bin" >>"$GITHUB_PATH"
          npm ci --omit dev --ignore-scripts
      - &kubeconfig
        name: Write the kubeconfig
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
        # The runner empties this folder after the job.
        run: |
          umask 077
          printenv KUBECONFIG_TEXT >"$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >>"$GITHUB_ENV"
      - name: Plan
        env: &state
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        # plan.json is for a policy of your own, in a later step.
        run: npm run --silent weft -- plan --stack "$STACK" --json-file plan.json | tee "$RUNNER_TEMP/plan.md"
      - name: Post the plan
        # A preview that has failed is posted too.
        if: ${{ !cancelled() }}
        env:
          TOKEN: ${{ github.token }}
          COMMENTS: ${{ github.event.pull_request.comments_url }}
        run: |
          node --print 'JSON.stringify({ body: fs.readFileSync(0, "utf8") })' <"$RUNNER_TEMP/plan.md" |
            curl -fsS -o /dev/null -H @<(echo "Authorization: Bearer $TOKEN") -H 'Content-Type: application/json' -d @- "$COMMENTS"

  canary:
    if: github.ref == 'refs/heads/main' && (github.event_name == 'push' || github.event_name == 'workflow_dispatch')
    runs-on: [self-hosted, linux]
    environment: weft-deploy
    permissions:
      contents: read
    # Weft bounds each of its steps. A limit that is reached would stop a rollout half-way.
    timeout-minutes: 1440
    env:
      WEFT_STOP_AFTER_WAVE: "1"
    steps:
      - *checkout
      - *node
      - *install
      - *kubeconfig
      - &up
        name: Up
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          SSH_PRIVATE_KEY: ${{ secrets.SSH_PRIVATE_KEY }}
        # The stack names no key, so that a preview needs none.
        run: |
          if [[ -n $SSH_PRIVATE_KEY ]]; then
            eval "$(ssh-agent -s)"
            trap 'ssh-agent -k >/dev/null' EXIT
            printenv SSH_PRIVATE_KEY | tr -d '\r' | ssh-add -q -
          fi
          unset SSH_PRIVATE_KEY
          pulumi up --stack "$STACK" --non-interactive --yes --skip-preview
      - name: Status
        # 3 is "incomplete", as a rollout is after its canary.
        run: npm run --silent weft -- status || [[ $? == 3 ]]

  approval:
    needs: canary
    runs-on: [self-hosted, linux]
    # Its required reviewers are the gate. Without them this job passes at once.
    environment: weft-approval
    timeout-minutes: 5
    steps:
      - run: echo Approved.

  rest:
    needs: approval
    runs-on: [self-hosted, linux]
    environment: weft-deploy
    permissions:
      contents: read
    timeout-minutes: 1440
    steps:
      - *checkout
      - *node
      - *install
      - *kubeconfig
      - *up
      - &status
        name: Status
        run: npm run --silent weft -- status

  drift:
    if: github.event_name == 'schedule'
    runs-on: [self-hosted, linux]
    environment: weft-read
    permissions:
      contents: read
    timeout-minutes: 15
    steps:
      - *checkout
      - *node
      - *install
      - *kubeconfig
      - name: Compare the cluster with the stack
        env: *state
        run: pulumi preview --stack "$STACK" --non-interactive --expect-no-changes
      - *status
