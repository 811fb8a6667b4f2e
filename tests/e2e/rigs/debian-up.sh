#!/usr/bin/env bash
# A throwaway bare Debian, for the tests of installing. It needs root.
#
#   debian-up.sh make ROOT SUITE [PACKAGE...]      make ROOT with debootstrap, if it is not there
#   debian-up.sh run ROOT MODE SHARED SCRIPT       run a bash script in it, and return its status
#
# The script has namespaces and a /dev of its own, and the directory SHARED as /mnt. What else it
# writes is thrown away. MODE is "bare" (no init system, and only loopback), "online" (the same, on
# this machine's network) or "systemd" (which is then process 1).

set -euo pipefail

make_root() {
  local root=$1 suite=$2 mirror IFS=,
  shift 2
  [[ ! -d $root ]] || return 0
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  rm -rf "$root.new"
  mkdir -p "$root.new"
  unshare --mount debootstrap --variant=minbase ${1:+"--include=$*"} "$suite" "$root.new" "$mirror" >/dev/null
  mv "$root.new" "$root"
}

mount_all() {
  local device
  mount -t overlay overlay -o "lowerdir=$root,upperdir=$work/upper,workdir=$work/work" "$work/root"
  cd "$work/root"
  mount --bind "$shared" mnt
  mount -t tmpfs -o mode=755 tmpfs run
  mount -t tmpfs -o mode=755 tmpfs dev
  for device in null zero full random urandom tty; do cp -a "/dev/$device" dev; done
  mkdir dev/{pts,shm} run/outside
  chmod 1777 dev/shm
  mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
  ln -s pts/ptmx dev/ptmx
  ln -s /proc/self/fd dev/fd
  ln -s fd/0 dev/stdin && ln -s fd/1 dev/stdout && ln -s fd/2 dev/stderr
  mount --bind "$work/outside" run/outside
  mount -t proc proc proc
  # The kernel's settings are this machine's.
  mount --bind -o ro proc/sys proc/sys
  mount --rbind /sys sys
  umount --recursive sys/fs/cgroup
  mount -o remount,bind,ro sys
}

inside() {
  mount_all
  local environment=(PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root)
  if [[ $mode == online ]]; then
    cp /etc/{resolv.conf,hosts} etc
    cp /etc/ssl/certs/ca-certificates.crt run/trusted.crt
    environment+=(NODE_EXTRA_CA_CERTS=/run/trusted.crt)
  else
    ip link set lo up
  fi
  [[ $mode != systemd ]] || mount -t cgroup2 cgroup2 sys/fs/cgroup
  pivot_root . media
  hash -r
  umount --lazy /media
  # A child, since process 1 must stay to reap, and since systemd must be process 1.
  # shellcheck disable=SC2016 # The inner shell expands them.
  exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio \
    env -i "${environment[@]}" container=other bash -c '
      (
        [[ $1 != systemd ]] || until systemctl is-active --quiet multi-user.target; do sleep 0.2; done 2>/dev/null
        bash -euxo pipefail -c "$2"
        echo $? >/run/outside/status
      ) &
      [[ $1 != systemd ]] || exec /lib/systemd/systemd >/dev/null 2>&1
      while sleep 1; do :; done' init "$mode" "$script"
}

clean_up() {
  [[ ! $child ]] || { kill -KILL "$child" && wait "$child"; } 2>/dev/null || true
  until [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -delete 2>/dev/null; do sleep 0.1; done
  rm -rf "$work"
}

run() {
  export root=$1 mode=$2 shared=$3 script=$4 work
  work=$(mktemp -d)
  mkdir "$work"/{upper,work,root,outside}
  child='' cgroup=''
  trap clean_up EXIT
  local namespaces=(--mount --pid --ipc --uts --cgroup)
  [[ $mode == online ]] || namespaces+=(--net)
  [[ $mode != systemd ]] ||
    cgroup=$(mktemp -d -p "$(findmnt -nf -o TARGET -t cgroup2)$(sed -n 's/^0:://p' /proc/self/cgroup)")
  (
    [[ ! $cgroup ]] || echo "$BASHPID" >"$cgroup/cgroup.procs"
    exec unshare "${namespaces[@]}" --kill-child "$0" inside
  ) &
  child=$!
  until [[ -s $work/outside/status ]]; do
    kill -0 "$child" || exit 125
    sleep 0.1
  done
  exit "$(<"$work/outside/status")"
}

case ${1-} in
  make) make_root "${@:2}" ;;
  run) run "${@:2}" ;;
  inside) inside ;;
  *) sed -n '4,5s/^# */usage: /p' "$0" >&2 && exit 2 ;;
esac
