#!/usr/bin/env bash
# The real Claude Code, from the lock file in tests/packs/claude_code/tools. Tests give it a scripted model.
set -euo pipefail
locks=tests/packs/claude_code/tools
into=$(mkdir -p .tools && cd .tools && pwd -P)/claude-code
wanted="$(cksum <$locks/package-lock.json) $into"
[ "$wanted" != "$(cat "$into/installed" 2>/dev/null)" ] || exit 0

mkdir -p "$into"
cp $locks/package.json $locks/package-lock.json "$into"
(cd "$into" && npm ci --ignore-scripts --no-audit --no-fund --silent)
ln -sf "$(ls "$into"/node_modules/@anthropic-ai/claude-code-*/claude | head -1)" "$into/claude"
echo "$wanted" >"$into/installed"
