# Measures each push to the branch, each scheduled pipeline, and merge requests.
# Set GITLAB_TOKEN as a masked variable. See docs/ci.md of scalewatch.
{% if not included %}

# GitLab checks only a merge request's own pipeline. These rules put the jobs that you add there too.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS && $CI_COMMIT_BRANCH != << branch >>
      when: never
    - when: always

{% endif %}
scalewatch:
{% if included %}
  # Every project has this stage, and GitLab makes no pipeline for its jobs alone. So this job
  # never stands in for the project's tests.
  stage: .post
  needs: []
  inherit: {default: false}
{% endif %}
  tags: [scalewatch]  # A runner with scalewatch on its PATH.
  timeout: 24h
  variables:
    GIT_DEPTH: "0"
  rules:
{% if in_merge_request_pipelines %}
    # A merge request's code runs as the runner's user, so someone has to start a fork's.
    - if: >-
        $CI_PIPELINE_SOURCE == "merge_request_event" &&
        $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
      when: manual
      allow_failure: true
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
{% else %}
    # The project tests a merge request in its branch's pipeline, so it is measured there too.
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS
{% endif %}
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_COMMIT_BRANCH == << branch >>
  script:
    - << command >>
  artifacts:
    when: always
    expose_as: scalewatch
    paths: [scalewatch-summary.md]
