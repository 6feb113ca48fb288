#!/bin/sh
# Finds out which packages are missing, and on Debian and Ubuntu installs them.
#
#   packages.sh check|install PACKAGE[=PROOF]...
#
# PACKAGE is Debian's name. PROOF shows on any system that it is there, however it was installed:
# a command, an absolute path, or NAME.pc for a library. Without one, dpkg is asked.
set -euf

LIBBPF_NEEDED=1.1
SERVICES='prometheus victoria-metrics nginx redis-server postgresql'
PKG_CONFIG=${PKG_CONFIG:-pkg-config}
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "stallsplit: $*" >&2
    exit 1
}

has_command() {
    command -v "$1" >/dev/null
}

has_apt() {
    has_command apt-get && has_command dpkg-query
}

is_present() {
    case $1 in
    *=*.pc) proof=${1#*=} && "$PKG_CONFIG" --exists "${proof%.pc}" 2>/dev/null ;;
    *=/*) [ -e "${1#*=}" ] ;;
    *=*) has_command "${1#*=}" ;;
    *) if has_apt; then is_installed "$1"; else has_command "$1"; fi ;;
    esac
}

is_installed() {
    dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Sets $missing to the packages' names, each with a space before it.
find_missing() {
    missing=
    for entry; do
        case "$missing " in *" ${entry%%=*} "*) continue ;; esac
        is_present "$entry" || missing="$missing ${entry%%=*}"
    done
}

is_missing() {
    case "$missing " in *" $1 "*) ;; *) return 1 ;; esac
}

refuse_old_libbpf() {
    case $1 in
    0.* | 1.0.*) fail "libbpf $LIBBPF_NEEDED or later is required, and this system's is $1: use Debian 12," \
        "Ubuntu 24.04 or later, or build a newer libbpf and name it in PKG_CONFIG_PATH" ;;
    esac
}

check_installed_libbpf() {
    case " $* " in
    *"=libbpf.pc "*) refuse_old_libbpf "$("$PKG_CONFIG" --modversion libbpf 2>/dev/null)" ;;
    esac
}

check_offered_libbpf() {
    refuse_old_libbpf "$(LC_ALL=C apt-cache policy libbpf-dev |
        sed -n 's/^ *Candidate: \([0-9]*:\)\{0,1\}//p')"
}

has_service() {
    [ -e "/etc/init.d/$1" ] || systemctl cat "$1.service" >/dev/null 2>&1
}

# Debian starts these servers, now and at each boot. The tests want only the programs.
retire_services() {
    for service in $unwanted; do
        has_service "$service" || continue
        if [ -d /run/systemd/system ]; then
            systemctl --quiet disable --now "$service.service"
        else
            invoke-rc.d --quiet "$service" stop
            update-rc.d "$service" disable
        fi
    done
}

install_missing() {
    echo "Installing$missing"
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    # One broken source must not stop us: if it matters, the installation says so.
    apt-get -qq update || true
    if is_missing libbpf-dev; then
        check_offered_libbpf
    fi
    # A service that was there before is the owner's, and stays as it is.
    unwanted=
    for service in $SERVICES; do
        if is_missing "$service" && ! has_service "$service"; then
            unwanted="$unwanted $service"
        fi
    done
    trap retire_services EXIT
    trap 'exit 1' HUP INT TERM
    # shellcheck disable=SC2086 # a list of names
    apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 install --yes --no-remove \
        --no-install-recommends $missing >/dev/null ||
        fail "apt-get could not install$missing: mend what it reports above, and try again"
}

action=${1:-}
case $action in
check | install) shift ;;
*) echo "usage: $0 check|install PACKAGE[=PROOF]..." >&2 && exit 2 ;;
esac

check_installed_libbpf "$@"
find_missing "$@"
[ -n "$missing" ] || exit 0
has_apt || fail "install this system's counterparts of these Debian packages, or add" \
    "SKIP_PACKAGES=1 if they are there:$missing"
if [ "$action" = check ] || [ "$(id -u)" != 0 ]; then
    fail "missing packages:$missing. Install them with: sudo make packages-${PACKAGE_SET:-build}"
fi

# Under make -j two sets can get here at once, and apt-get update does not wait for its lock.
exec 9<"$0"
flock 9
find_missing "$@"
[ -z "$missing" ] || install_missing 9<&-
check_installed_libbpf "$@"
for entry; do
    is_present "$entry" ||
        fail "${entry%%=*} is installed, yet ${entry#*=} is not found: check PATH, CC and CLANG"
done
