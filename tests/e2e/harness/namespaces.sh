#!/bin/sh
# `namespaces.sh CGROUP_MOUNTS COMMAND...` is the first process of the cluster's namespaces. It
# shields the machine, then runs the command. When it exits, the kernel ends every other process.
set -eu
[ $$ = 1 ] || { echo "namespaces.sh runs only in namespaces of its own" >&2; exit 1; }

mount --make-rprivate /
for folder in /run /var/lib /var/log; do
    mount -n -t tmpfs -o mode=755 tmpfs "$folder"
done

read_only() {
    mount -n --bind "$1" "$1"
    mount -n -o remount,bind,ro "$1"
}

# The kubelet would write these three, and they belong to the whole machine. It leaves alone
# one that already reads as it wants.
read_only /proc/sys/fs
read_only /proc/sys/kernel
read_only /proc/sys/vm
for wanted in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    file=$(mktemp -p /run)
    echo "${wanted#*=}" > "$file"
    mount -n --bind "$file" "/proc/sys/${wanted%=*}"
done

# Mounted afresh, sysfs shows this namespace's links, and each hierarchy only the cluster's cgroup.
mount -n -t sysfs sysfs /sys
mount -n -o remount,bind,ro /sys
mount -n -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
echo "$1" | while read -r folder kind options; do
    mkdir "$folder"
    mount -n -t "$kind" -o "$options" "$kind" "$folder"
done

# The kubelet and containerd share mounts with pods. These are new peer groups, not the machine's.
mount --make-rshared /

shift
# Not `exec`: this shell stays to reap the processes that containerd orphans.
"$@"
exit
