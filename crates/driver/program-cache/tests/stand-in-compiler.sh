#!/bin/sh
# Records each run in its own directory, and answers with what a test has put there.
here=${0%/*}
if mv "$here/hold" "$here/held" 2>/dev/null; then
  while [ -e "$here/held" ]; do sleep 0.02; done
fi
echo run >>"$here/runs"
env >"$here/environment"
if [ ! -e "$here/response" ]; then
  echo "out of ideas" >&2
  kill -KILL $$
fi
cat >"$here/request"
cat "$here/response"
