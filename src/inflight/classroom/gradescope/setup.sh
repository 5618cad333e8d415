#!/usr/bin/env bash
# Installs the course into ROOT/environment. For a local run, set AUTOGRADER_ROOT.
set -euo pipefail
root=${AUTOGRADER_ROOT:-/autograder}

if ! python3 -c 'import ensurepip' 2>/dev/null || ! command -v bwrap >/dev/null; then
  if [ "$(id -u)" = 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq python3 python3-venv bubblewrap
  fi
fi

python=python3
if ! python3 -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'; then
  # Ubuntu 22.04 has Python 3.10, which is too old for the course. uv finds or fetches another.
  python3 -m venv --clear "$root/uv"
  "$root/uv/bin/python" -m pip install --quiet uv==0.13.15
  UV_PYTHON_INSTALL_DIR="$root/python" "$root/uv/bin/uv" venv --no-project --python 3.12 "$root/newer"
  python=$(readlink -f "$root/newer/bin/python")
  rm -r "$root/uv" "$root/newer"
fi

"$python" -m venv --clear "$root/environment"
(cd "$root/source" && ../environment/bin/python -m pip install --quiet --no-cache-dir \
  --constraint constraints.txt --requirement requirements.txt)

# A broken installation should fail the build, and not the first student. This also fills the font cache.
"$root/environment/bin/python" -c 'import matplotlib.font_manager'
INFLIGHT_DEVICE=sim "$root/environment/bin/python" -m inflight doctor
"$root/environment/bin/python" -P -m inflight.classroom.gradescope.rehearsal "$root"
