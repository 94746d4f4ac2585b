#!/usr/bin/env bash
# OpenTofu, for the terraform pack's tests. They use only its built-in provider.
set -euo pipefail
prefix=$PWD/.tools/opentofu
[ -x "$prefix/bin/tofu" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge opentofu=1.11
mkdir -p .tools/bin
ln -sf ../opentofu/bin/tofu .tools/bin/tofu
