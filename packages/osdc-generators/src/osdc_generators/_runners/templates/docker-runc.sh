#!/bin/sh
# Stands before the daemon's runc, to refuse a bind mount of a path that the daemon does not share with the job. Docker
# would mount an empty folder of its own, and tests that found nothing there could pass. Every client ends up here.
set -eu
own=${0%/*}:
PATH=${PATH%%"$own"*}${PATH#*"$own"}
case " $* " in
  *" create --bundle "*) ;;
  *) exec runc "$@" ;;
esac

previous=
for argument; do
  case $previous in
    --bundle) bundle=$argument ;;
    --log) log=$argument ;;
  esac
  previous=$argument
done

may_be_mounted() {
  # These describe the machine, which for a container is the daemon's.
  case $1 in
    */docker-init | /lib/modules | /lib/modules/* | /etc/ssl/certs | /etc/ssl/certs/*) return ;;
    /etc/localtime | /etc/timezone | /etc/machine-id | /etc/passwd | /etc/group) return ;;
  esac
  real=$(readlink -f "$1") || real=$1
  # All that is shared is a volume. The fifth field is where one is mounted.
  while read -r _ _ _ _ folder _; do
    case $real/ in "$folder"/*) [ "$folder" = / ] || return 0 ;; esac
  done </proc/self/mountinfo
  return 1
}

# The sources stay escaped for JSON, as the log needs them. Docker shows the log's last error.
grep -oE '"type":"bind","source":"([^"\\]|\\.)*' "$bundle/config.json" | cut -d '"' -f 8- | while IFS= read -r source; do
  may_be_mounted "$source" && continue
  remedy="Put the files in the workspace, the home folder, /tmp or /mnt"
  printf '{"level":"error","msg":"%s is not shared between the job and its Docker daemon. %s"}\n' "$source" "$remedy" >>"$log"
  exit 1
done
exec runc "$@"
