# The harness's side of the page's shell. It reports over two pipes, so nothing is parsed out of the page's output.
# The page may change PATH, IFS, options and function names, so this uses builtins only and reads no unset variable.
# __doctorial_pipes and __doctorial_sources name folders, and are set before this file is read.

declare -A __doctorial_jobs=()
__doctorial_status=0 __doctorial_last= __doctorial_reached=0

__doctorial_say() {
  local IFS=$'\t'
  builtin printf '%s\n' "$*" >>"$__doctorial_pipes/events"
}

# Sets the checks again, whatever the page did to them, and passes on the status that it was called with.
__doctorial_arm() {
  local status=$?
  [[ ${__doctorial_pipes-} ]] || return "$status" # in a function that the page exported to another bash
  builtin set -E
  builtin trap '{ __doctorial_failed "$?" "$LINENO" "${BASH_SOURCE[0]-}" "${PIPESTATUS[*]}" "$_" || return "$__doctorial_status"; } 2>/dev/null' ERR
  return "$status"
}

# Ends non-zero when the statement must stop. The trap then returns from each function in turn, and from the statement.
__doctorial_failed() {
  local status=$1 line=$2 file=$3 stages=$4
  [[ $file == "$__doctorial_sources"/* ]] || return 0 # a script that the page sourced is judged by its status
  if ((status == 141)); then                          # a writer whose reader had enough
    [[ $BASH_SUBSHELL != 0 && -p /dev/stdout || $stages == *' 0' ]] && return 0
  fi
  # A background job that the page stopped is no failure. In the foreground, the status reaches the main shell too.
  if ((BASH_SUBSHELL == 0 || (status != 130 && status != 143))); then
    __doctorial_say failed "${file##*/}" "$line" "$status" "${BASH_COMMAND%%[[:space:]]*}"
  fi
  ((BASH_SUBSHELL)) && builtin exit "$status"
  __doctorial_status=$status
  return 1
}

__doctorial_unset() {
  [[ -z ${__doctorial_pipes-} ]] || __doctorial_say unset "$@"
}

# A job started with `&` fails the page unless the page waits for it by name or kills it.
__doctorial_job() {
  [[ -z ${__doctorial_pipes-} ]] || __doctorial_jobs[$!]=$1$'\t'$2
}

__doctorial_forget() {
  local job
  [[ ${__doctorial_pipes-} ]] || return 0
  for job; do
    [[ $job == %* ]] && job=$(builtin jobs -l "$job" 2>/dev/null) && [[ $job =~ \ ([0-9]+)\  ]] && job=${BASH_REMATCH[1]}
    [[ $job && $job != *[!0-9]* ]] && builtin unset "__doctorial_jobs[$job]"
  done
  return 0
}

__doctorial_kill() {
  [[ ${1-} == -0 ]] || __doctorial_forget "$@"
  builtin kill "$@"
}

__doctorial_wait() {
  if (($#)); then
    __doctorial_forget "$@"
  elif [[ ${__doctorial_pipes-} ]]; then
    __doctorial_judge_jobs all
  fi
  builtin wait "$@"
}

__doctorial_judge_jobs() {
  local pid status
  for pid in "${!__doctorial_jobs[@]}"; do
    [[ $1 == ended ]] && builtin kill -0 "$pid" 2>/dev/null && continue
    builtin wait "$pid" 2>/dev/null && status=0 || status=$?
    if ((BASH_SUBSHELL == 0 && status != 0 && status != 130 && status != 137 && status != 141 && status != 143)); then
      __doctorial_say job "${__doctorial_jobs[$pid]}" "$status"
    fi
    builtin unset "__doctorial_jobs[$pid]"
  done
}

# Gives a statement the `$?` and `$_` that the one before it left.
__doctorial_resume() {
  return "$__doctorial_status"
}

__doctorial_reach() {
  __doctorial_status=$? __doctorial_last=$1 __doctorial_reached=1
}

# Says that the statement is over, with what a new shell needs to take this one's place:
# the variables if $1, and the functions and aliases if $2.
__doctorial_done() {
  while [[ -t 0 ]] && builtin read -t 0 && builtin read -r _; do :; done # typed and never read
  {
    if (($1)); then builtin declare -p; fi
    builtin printf '\0'
    if (($2)); then
      builtin declare -f
      builtin alias -p
    fi
    builtin printf '\0%s\0%s\0%s\0' "${PWD-}" "$__doctorial_reached" "$__doctorial_status"
  } >>"$__doctorial_pipes/state"
  builtin printf '\n' >>"$__doctorial_pipes/events" # wakes the harness once, not for each line of the state
  __doctorial_reached=0
}
