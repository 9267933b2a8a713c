#!/bin/sh
# fetch-libraries.sh FOLDER ARCHITECTURE PACKAGE...: unpacks packages of this Debian or Ubuntu into
# FOLDER. It needs no root and installs nothing: apt checks their signatures with lists of its own.
set -eu
folder=$1 architecture=$2
shift 2

draft=$(mktemp -d)
trap 'rm -rf "$draft"' EXIT
trap 'exit 1' INT TERM HUP
mkdir -p "$folder" "$draft/lists/partial"
: >"$draft/status"
cat >"$draft/apt.conf" <<END
Dir::State::Lists "$draft/lists";
Dir::State::Status "$draft/status";
Dir::Cache "$draft";
APT::Architecture "$architecture";
#clear APT::Architectures;
APT::Architectures { "$architecture"; };
APT::Sandbox::User "root";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END

# A broken third-party source fails the update, but the download may still work.
apt-get -c "$draft/apt.conf" -qq update || true
(cd "$draft" && apt-get -c apt.conf -qq download "$@")
for package in "$draft"/*.deb; do
    dpkg-deb --extract "$package" "$folder"
done
