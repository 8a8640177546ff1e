# The helpers of a watched script. They are joined into one line, so each line is a whole command or opens a block.

__doctorial_lacks() {
  { printf '%s\t%s\t%s\t%s\t%s\n' "$@" >>"$__doctorial_reports"; } 2>/dev/null || :
}

# Takes the kind of report, a place, 1 if the script kills processes, and the command. Ends with the command's status.
__doctorial_saw() {
  set -- "$?" "$@"
  case $1:$5 in 0:* | 141:* | 130:1 | 137:1 | 143:1) ;; *) __doctorial_lacks "$2" "$3" "$4" "$1" "$6" ;; esac
  return "$1"
}

# Follows an `&`, with the arguments of __doctorial_saw.
__doctorial_started() {
  __doctorial_waits="$__doctorial_waits __doctorial_await $! '$1' $2 $3 $4 '$5' &&"
}

# Fails only if a signal cut the wait short.
__doctorial_await() {
  wait "$1" && return
  set -- "$?" "$@"
  if kill -0 "$2"; then return "$(($1 > 128 ? $1 : 0))"; fi
  (exit "$1") || __doctorial_saw "$3" "$4" "$5" "$6" "$7" || :
}

# A bare `wait` hides the status of every job.
__doctorial_bare_wait() {
  { eval "$__doctorial_waits __doctorial_waits=" || return; } 2>/dev/null
  wait
}
