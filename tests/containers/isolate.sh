#!/usr/bin/env bash
# Runs a command in namespaces and cgroups of its own, in which containerd and a kubelet change nothing of this machine.
# It needs root. When the command ends, so do all of its processes, mounts, network devices and cgroups.
set -euo pipefail

# Prints the type, the mount point and the options of each cgroup hierarchy.
hierarchies() { findmnt --raw --noheadings --types cgroup,cgroup2 --output FSTYPE,TARGET,FS-OPTIONS; }

make_cgroups() {
  local type mount options parent group controller
  while read -r type mount options; do
    parent=$mount # In version 2, a group that has processes cannot hand its controllers down.
    if [ "$type" = cgroup ]; then
      controller=$(cut -d, -f2 <<< "${options/,xattr/}")
      parent=$mount$(grep -E "[:,]$controller[:,]" /proc/self/cgroup | cut -d: -f3)
    fi
    group=$(mktemp -d -p "$parent" xgbrun-XXXXXX)
    groups+=("$group")
    if [ -e "$group/cgroup.clone_children" ] && [ -e "$group/cpuset.cpus" ]; then
      cat "$parent/cpuset.cpus" > "$group/cpuset.cpus"
      cat "$parent/cpuset.mems" > "$group/cpuset.mems"
    fi
  done <<< "$(hierarchies)"
}

remove_cgroups() {
  for _ in {1..50}; do # The kernel takes a moment to end the processes.
    [ -z "$(find "${groups[@]}" -name cgroup.procs -exec cat {} +)" ] && break
    sleep 0.2
  done
  find "${groups[@]}" -depth -type d -delete
}

# Mounts each hierarchy again, so that the new groups are the roots.
mount_cgroups() {
  local type mount options
  while read -r type mount options; do
    umount "$mount"
    mount -t "$type" -o "$(sed 's/,release_agent=[^,]*//' <<< "$options")" "$type" "$mount"
    if [ "$type" = cgroup2 ]; then
      mkdir "$mount/init"
      echo $$ > "$mount/init/cgroup.procs"
      for controller in $(< "$mount/cgroup.controllers"); do
        echo "+$controller" > "$mount/cgroup.subtree_control"
      done
    fi
  done <<< "$(hierarchies)"
}

# Only the network's settings belong to a namespace, so all others become read-only.
protect_sysctls() {
  local folder setting file
  mount -o remount,bind,ro /sys
  for folder in /proc/sys/*; do
    if [ "$folder" != /proc/sys/net ]; then mount --bind -o ro "$folder" "$folder"; fi
  done
  # A kubelet sets these, unless they have the values that it wants. It gets files that say so.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" > "$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}

# Nothing here may ask the machine's own name server. With systemd, its file is a link into /run, which is empty now.
replace_resolver() {
  local target
  target=$(realpath -m /etc/resolv.conf)
  if [[ $target == /run/* ]]; then install -D /dev/null "$target"; fi
  echo "nameserver 127.0.0.1" > /run/test-resolv.conf
  mount --bind /run/test-resolv.conf "$target"
}

if [ $$ != 1 ]; then
  groups=()
  trap remove_cgroups EXIT
  make_cgroups
  (
    for group in "${groups[@]}"; do echo "$BASHPID" > "$group/cgroup.procs"; done
    exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc "$0" "$@"
  )
  exit
fi

# From here on, this is the first process of the new namespaces. It stays, to reap those whose parents have ended.
for folder in /run /var/lib /var/log; do mount -t tmpfs none "$folder"; done
replace_resolver
mount_cgroups
protect_sysctls
ip link set lo up
XGBRUN_TEST_ISOLATED=1 "$@"
exit
