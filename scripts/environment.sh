# Sourced by the other scripts. `use_environment EXTRAS` makes .venv, installs the project with
# those extras and sets $python. Where nothing can be installed, XFER_REC_PYTHON names a Python
# that has them already.
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

use_environment() {
    python="${XFER_REC_PYTHON:-$root/.venv/bin/python}"
    local stamp="$root/.venv/installed-${1:-base}"
    if [[ -n "${XFER_REC_PYTHON:-}" ]] ||
        [[ "$stamp" -nt "$root/pyproject.toml" && "$stamp" -nt "$root/constraints.txt" ]]; then
        return
    fi
    echo "Installing into $root/.venv; the first time takes a few minutes." >&2
    [[ -x "$root/.venv/bin/pip" ]] || "${PYTHON:-python3}" -m venv "$root/.venv"
    (cd "$root" && "$python" -m pip install --quiet --disable-pip-version-check \
        --constraint constraints.txt --editable ".${1:+[$1]}")
    touch "$stamp"
}
