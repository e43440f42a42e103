#!/bin/sh
# Records each request in its own directory, and answers with what a test has put there.
here=${0%/*}
echo $$ >>"$here/starts"
env >"$here/environment"
if [ -e "$here/last-words" ]; then
  cat "$here/last-words" >&2
  kill -KILL $$
fi
while read -r length; do
  if mv "$here/hold" "$here/held" 2>/dev/null; then
    while [ -e "$here/held" ]; do sleep 0.02; done
  fi
  echo run >>"$here/runs"
  head -c "$length" >"$here/request"
  [ -e "$here/response" ] || kill -KILL $$
  echo "response: $(wc -c <"$here/response")"
  cat "$here/response"
done
