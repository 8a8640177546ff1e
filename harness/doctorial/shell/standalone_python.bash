# Python blocks in a script that runs alone. One python3 stays in the background, and reads them from a named pipe.
# What it prints comes back on another, where a line that starts with \x1e ends each block. All state is in files,
# since a retried step or a cleanup runs in a subshell.
__doctorial_py=$__doctorial_tmp/python
mkdir "$__doctorial_py" && mkfifo "$__doctorial_py"/{requests,output}
exec {__doctorial_requests}<>"$__doctorial_py/requests" {__doctorial_printed}<>"$__doctorial_py/output"

__doctorial_python_start() {
  : >"$__doctorial_py/input"
  (set -m; (
    trap - ERR EXIT
    set +e
    exec {__doctorial_requests}>&- {__doctorial_printed}>&- {__doctorial_stdout}>&- {__doctorial_stderr}>&-
    PYTHONUNBUFFERED=1 python3 "$__doctorial_py/__doctorial_page__.py" "$__doctorial_py"/{requests,output} \
      <"$__doctorial_py/input"
    printf '\x1e{"status": %s, "kind": "ended"}\n' "$?"
  ) >"$__doctorial_py/output" 2>&1 & echo "$!" >"$__doctorial_py/running")
}

# Ends it as a reader does. One that was interrupted in a block, or that will not end, is killed.
__doctorial_python_end() {
  local __doctorial_reply
  if [[ -e $__doctorial_py/running && ! -e $__doctorial_py/busy ]]; then
    echo >&"$__doctorial_requests" && TMOUT=5 __doctorial_python_await
  fi
  [[ ! -e $__doctorial_py/running ]] || kill -KILL -- "-$(<"$__doctorial_py/running")" 2>/dev/null || :
  rm -f "$__doctorial_py"/{running,busy}
}

# Prints Python's output up to its next reply.
__doctorial_python_await() {
  while IFS= read -r -u "$__doctorial_printed" __doctorial_reply && [[ $__doctorial_reply != *$'\x1e{"status"'* ]]; do
    printf '%s\n' "$__doctorial_reply"
  done
  [[ ! ${__doctorial_reply%$'\x1e'*} ]] || printf '%s\n' "${__doctorial_reply%$'\x1e'*}"
  __doctorial_reply=${__doctorial_reply##*$'\x1e'}
  [[ $__doctorial_reply != *'"kind": "ended"'* ]] || rm "$__doctorial_py/running"
}

# Takes the request, the status that it must end with or `raises`, and the replies to its questions.
__doctorial_python() {
  local __doctorial_reply
  [[ ! -e $__doctorial_py/busy ]] || __doctorial_python_end
  [[ -e $__doctorial_py/running ]] || __doctorial_python_start
  (($# < 3)) || printf '%s\n' "${@:3}" >>"$__doctorial_py/input"
  : >"$__doctorial_py/busy"
  printf '%s\n' "$1" >&"$__doctorial_requests"
  __doctorial_python_await
  rm "$__doctorial_py/busy"
  local __doctorial_outcome=$__doctorial_reply
  [[ $__doctorial_outcome != *'"kind": "exit"'* ]] || __doctorial_python_await
  case $2:$__doctorial_outcome in
    *'"kind": "syntax"'*) __doctorial_stop "Python cannot read this block" ;;
    raises:*'"kind": "raised"'*) return 0 ;;
    raises:* | [1-9]*'"is_last": false'*) return 1 ;;
    *'"status": 0, "kind": "ended"'* | *'"status": 0,'*'"is_last": false'*) __doctorial_stop "Python ended early" ;;
  esac
  [[ $__doctorial_outcome == "{\"status\": $2"[,}]* ]] || return 1
}
