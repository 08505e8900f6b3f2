# Measures each push to the branch, each scheduled pipeline, and merge requests.
# Set GITLAB_TOKEN as a masked variable. See docs/ci.md of scalewatch.
scalewatch:
  tags: [scalewatch]  # A runner with scalewatch on its PATH.
  timeout: 24h
  variables:
    GIT_DEPTH: "0"
  rules:
    # A merge request's code runs as the runner's user, so someone has to start a fork's.
    - if: >-
        $CI_PIPELINE_SOURCE == "merge_request_event" &&
        $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
      when: manual
      allow_failure: true
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_COMMIT_BRANCH == @BRANCH@
  script:
    - @COMMAND@
  artifacts:
    when: always
    expose_as: scalewatch
    paths: [scalewatch-summary.md]
