# Copy this to .gitlab-ci.yml. docs/guides/pipelines.md lists the environments and variables that it needs.
workflow:
  auto_cancel:
    # A newer commit cancels previews, and nothing else.
    on_new_commit: interruptible
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

variables:
  STACK: prod
  PULUMI_VERSION: 3.280.0
  PULUMI_SKIP_UPDATE_CHECK: "true"

default:
  image: node:22
  before_script:
    - curl -fsSL https://get.pulumi.com | sh -s -- --version "$PULUMI_VERSION" --install-root /usr/local/pulumi --no-edit-path
    - export PATH="/usr/local/pulumi/bin:$PATH"
    - npm ci --omit dev --ignore-scripts

.read:
  tags: [weft-read]
  environment: { name: weft-read, action: verify }
  timeout: 15m

.deploy:
  tags: [weft-deploy]
  environment: { name: weft-deploy }
  rules:
    - if: $CI_PIPELINE_SOURCE == "parent_pipeline"
  interruptible: false
  # Holds back a job that is retried by hand, too.
  resource_group: weft-$STACK-up
  # Weft bounds each of its steps. A limit that is reached would stop a rollout half-way.
  timeout: 24h

# The stack names no key, so that a preview needs none.
.up: &up |
  if [[ -n ${SSH_PRIVATE_KEY:-} ]]; then
    eval "$(ssh-agent -s)"
    trap 'ssh-agent -k >/dev/null' EXIT
    { tr -d '\r' <"$SSH_PRIVATE_KEY" && echo; } | ssh-add -q -
  fi
  pulumi up --stack "$STACK" --non-interactive --yes --skip-preview

preview:
  extends: .read
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    # A preview that has failed is posted too.
    - npm run --silent weft -- plan --stack "$STACK" --json-file plan.json >plan.md || status=$?
    - cat plan.md
    - |
      node --print 'JSON.stringify({ body: fs.readFileSync(0, "utf8") })' <plan.md |
        curl -fsS -o /dev/null -H @<(echo "PRIVATE-TOKEN: $COMMENT_TOKEN") -H 'Content-Type: application/json' -d @- \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
    - exit "${status:-0}"
  # For a policy of your own, in a later job.
  artifacts: { paths: [plan.json], when: always }

# Runs this file again as a child pipeline, so that one change holds the lock from its canary to its last node.
deploy:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web"
  interruptible: false
  resource_group: weft-$STACK
  trigger:
    include: .gitlab-ci.yml
    strategy: depend

canary:
  extends: .deploy
  variables:
    WEFT_STOP_AFTER_WAVE: "1"
  script:
    - *up
    # 3 is "incomplete", as a rollout is after its canary.
    - npm run --silent weft -- status || [[ $? == 3 ]]

rest:
  extends: .deploy
  needs: [canary]
  rules:
    - if: $CI_PIPELINE_SOURCE == "parent_pipeline"
      # Starting it is the approval.
      when: manual
      allow_failure: false
  script:
    - *up
    - npm run --silent weft -- status

drift:
  extends: .read
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - pulumi preview --stack "$STACK" --non-interactive --expect-no-changes
    - npm run --silent weft -- status
