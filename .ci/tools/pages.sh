#!/usr/bin/env bash
# axe and a real OpenID Connect provider, from the lock file in tests/web/pages/tools.
set -euo pipefail
locks=tests/web/pages/tools
into=.tools/pages
wanted="$(cksum <$locks/package-lock.json)"
[ "$wanted" != "$(cat $into/installed 2>/dev/null)" ] || exit 0

mkdir -p $into
cp $locks/package.json $locks/package-lock.json $into
npm ci --prefix $into --ignore-scripts --no-audit --no-fund --silent
echo "$wanted" >$into/installed
