#!/usr/bin/env bash
# Builds what the live tests need under build/live, as root on Debian 12. Servers and systemd's tools are unpacked
# there and not installed, so this machine's own services stay as they are.
set -euo pipefail
out=$(realpath -m "$(dirname "$0")/../../build/live")
[ -e "$out/ready" ] && exit
rm -rf "$out"
mkdir -p "$out/debs"

export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends --no-upgrade \
    iproute2 tcpdump libpcap0.8 mmdebstrap openssl systemd libwebsockets17 libdlt2 libwrap0 libestr0 libfastjson4
(cd "$out/debs" && apt-get -qq -o APT::Sandbox::User=root download \
    systemd-container libsystemd-shared mosquitto prometheus rsyslog)
for deb in "$out"/debs/*.deb; do dpkg -x "$deb" "$out/tools"; done
rm -r "$out/debs"

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p)
mmdebstrap --quiet --variant=essential --dpkgopt=force-unsafe-io \
    --include=systemd,systemd-sysv,dbus,python3-venv,libstdc++6,libpcap0.8 \
    bookworm "$out/container" "deb $mirror bookworm main"
touch "$out/ready"
