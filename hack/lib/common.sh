# shellcheck shell=bash disable=SC2034
# Sourced by the scripts in hack/. KUBECONFIG is always the test cluster's, never the caller's.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
name=${CLUSTER_NAME:-testcluster}
# kind mounts the cluster's folder, and Docker on a Mac shares the home folder but not /var/tmp.
if [ "$(uname -s)" = Darwin ]; then state=$HOME/.cache/tickwarden; else state=/var/tmp; fi
dir=${CLUSTER_DIR:-$state/$name}
tools=${CLUSTER_TOOLS:-$state/cluster-tools}
export PATH=$root/.venv/bin:$tools/bin:$PATH KUBECONFIG=$dir/kubeconfig
unset HELM_KUBECONTEXT HELM_KUBEAPISERVER HELM_KUBETOKEN
# The tests start hundreds of processes, and without cached bytecode each start takes twice as long.
unset PYTHONDONTWRITEBYTECODE

say() { echo "==> $*" >&2; }

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the calling script's opening comment.
usage() {
  awk 'NR > 1 { if (!sub(/^# ?/, "")) exit; print }' "$0" >&2
  exit 2
}

await() { # seconds command...
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "timed out on: ${*:2} (see $dir/logs)"
    sleep 0.5
  done
}

cluster_answers() { [ -f "$KUBECONFIG" ] && kubectl get --raw /readyz >/dev/null 2>&1; }

has_python() { "${PYTHON:-python3}" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

# With BUILDX_BUILDER unset, `docker build` puts the image in the engine, with or without BuildKit.
# Without attestations, its ID changes only when its content does.
docker_build() { env -u BUILDX_BUILDER BUILDX_NO_DEFAULT_ATTESTATIONS=1 docker build "$@" >&2; }

can_apt() { [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; }

apt_install() { # package...
  [ "$(dpkg -s "$@" 2>/dev/null | grep -c '^Status: install ok installed')" != $# ] || return 0
  say "Installing Debian packages: $*"
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Sets the Helm release and its namespace for a scope, or for the cluster-wide install.
select_release() { # [scope]
  scope=${1:-}
  [[ $# -le 1 && $scope =~ ^([a-z]([-a-z0-9]{0,30}[a-z0-9])?)?$ ]] || usage
  case $scope in tickwarden | default | kube | kube-*) die "the scope '$scope' is reserved" ;; esac
  release=${scope:-tickwarden}
  namespace=$release-system
  deployed_label=app.kubernetes.io/managed-by=hack-deploy
}
