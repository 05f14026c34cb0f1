# Sourced by the other scripts with `lab` or `test`: moves to the checkout and prepares .venv and the drivers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
for python in ${PYTHON:-} python3 python3.14 python3.13 python3.12 python3.11 python ""; do
  if [ -z "$python" ]; then
    echo "wgpulab needs Python 3.11 or newer. Install it, or name it in PYTHON." >&2
    exit 1
  fi
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
done
"$python" scripts/bootstrap.py "$1"
export PATH="$PWD/.venv/bin:$PATH"
