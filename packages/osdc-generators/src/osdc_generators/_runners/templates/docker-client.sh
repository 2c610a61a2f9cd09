#!/bin/bash -p
# Stands before the Docker client, to give each new container the variables and mounts that the job's steps have.
# Bash keeps variables such as INPUT_FETCH-DEPTH, which sh drops. With -p it does not run the job's BASH_ENV.
set -eu

client=
IFS=:
for folder in $PATH; do
  if [ -x "$folder/docker" ] && [ ! -f "$folder/docker.variables" ]; then
    client=$folder/docker
    break
  fi
done
: "${client:?the runner image has no docker command}"

# The agent runs the actions of a job's `container:` with `docker exec`. That image may lack Bash, which the wrapper of
# Node.js needs, so its work is done here.
if [ "${1:-}" = exec ] && [ -r "${OSDC_ACTION_PRELOAD:-}" ]; then
  arguments=()
  for argument; do
    if [[ $argument == /__e/node*/bin/node ]]; then
      [ ! -e "/home/runner/externals/${argument#/__e/}.real" ] || argument+=.real
      arguments+=("$argument" --require "$OSDC_ACTION_PRELOAD")
    else
      arguments+=("$argument")
    fi
  done
  exec "$client" "${arguments[@]}"
fi

case "${1:-} ${2:-}" in
  "container run" | "container create") shift ;;
  "run "* | "create "*) ;;
  *) exec "$client" "$@" ;;
esac
verb=$1
shift

# The agent runs a Docker action with `docker run`, and its image need not have Node.js. So the script runs here, and
# the container gets two variables as it leaves them. This process has the container's variables, and so its paths.
if [ -n "${ACTIONS_RESULTS_URL:-}" ] && [ -r "${OSDC_ACTION_PRELOAD:-}" ] && printed=$(
  NODE_OPTIONS='' RUNNER_TEMP=/home/runner/_work/_temp \
    /home/runner/externals/node24/bin/node </dev/null \
    --print '[process.env.ACTIONS_RESULTS_URL, process.env.ACTIONS_CACHE_SERVICE_V2].join(" ")'
); then
  last_line=${printed##*$'\n'}
  printf %s "${printed%"$last_line"}" >&2
  ACTIONS_RESULTS_URL=${last_line% *}
  [ -z "${last_line##* }" ] || set -- --env "ACTIONS_CACHE_SERVICE_V2=${last_line##* }" "$@"
fi

while IFS= read -r volume; do
  set -- --volume "$volume" "$@"
done <"$0.volumes"
# The file holds only names, so Docker takes the values from this process. The caller's own options override them.
exec "$client" "$verb" --env-file "$0.variables" "$@"
