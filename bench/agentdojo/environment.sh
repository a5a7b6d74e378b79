# Sourced by run.sh and check.sh: installs the benchmark once, and builds vicar from this checkout.
venv=${VENV:-$PWD/.venv}
if ! cmp -s requirements.txt "$venv/requirements.txt"; then
	python3 -m venv "$venv"
	"$venv/bin/pip" install --quiet --requirement requirements.txt >&2
	cp requirements.txt "$venv/"
fi
if [ -z "${VICAR_BINARY:-}" ]; then
	export VICAR_BINARY="$venv/bin/vicar"
	go build -C ../.. -o "$VICAR_BINARY" ./cmd/vicar
fi
export PATH="$venv/bin:$PATH" PYTHONPATH="$PWD/../../sdk/python/src"
