# Nothing mounts these. A consumer's runner can, as ACTIONS_RUNNER_HOOK_JOB_STARTED and _COMPLETED.
apiVersion: v1
kind: ConfigMap
metadata:
  name: runner-hooks
  namespace: arc-runners
data:
  pre-job.sh: |
    #!/bin/bash
    echo "Runner ${RUNNER_NAME:-unknown}: $(nproc) cores"
    df -h "${RUNNER_WORKSPACE:-.}" || true
  post-job.sh: |
    #!/bin/bash
    if [ -d "${GITHUB_WORKSPACE:-}" ]; then
      find "$GITHUB_WORKSPACE" -mindepth 1 -delete || true
    fi
    if command -v docker >/dev/null; then
      docker system prune --force || true
    fi
