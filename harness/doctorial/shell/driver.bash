# The harness's side of the page's shell. It reports over two pipes, so nothing is parsed out of the page's output.
# The page may change PATH, IFS, options and function names, and make any name read-only. So this uses builtins only,
# reads no unset variable, and has no local of an ordinary name.
# __doctorial_pipes, __doctorial_sources and __doctorial_rewriter are set before this file is read.

source "${BASH_SOURCE[0]%/*}/jobs.bash"
source "${BASH_SOURCE[0]%/*}/needs.sh"
__doctorial_status=0 __doctorial_last= __doctorial_stages=(0) __doctorial_reached=0
BASH_ARGV0=bash # a reader's $0
# After an alias that ends with a space, bash still expands the page's alias of the command itself.
alias __doctorial_issuing='__doctorial_issuing ' __doctorial_taking='__doctorial_taking '

__doctorial_say() {
  builtin printf '%s\t%s\t%s\t%s\t%s\n' "$@" >>"$__doctorial_pipes/events"
}

# Sets the checks again, whatever the page did to them, and passes on the status that it was called with.
# After a `trap` of the page's that may be for EXIT, $1 and $2 are its place, and $3 is 1 if it names EXIT.
__doctorial_arm() {
  local __doctorial_given=$?
  [[ ${__doctorial_pipes-} ]] || return "$__doctorial_given" # in a function that the page exported to another bash
  builtin set -E
  builtin trap '{ __doctorial_failed "$?" "$LINENO" "${BASH_SOURCE[0]-}" "${PIPESTATUS[*]}" "$_" || return "$__doctorial_status"; } 2>/dev/null' ERR
  if (($# == 4 && BASH_SUBSHELL == 0)); then
    local __doctorial_trap=$(builtin trap -p EXIT)
    __doctorial_say trap "$1" "$2" "${__doctorial_trap//[$'\t\n']/ }" "$3"
  fi
  return "$__doctorial_given"
}

# Makes ready to run the EXIT trap's commands as a statement. In a trap, a bare `exit` ignores the status before it.
__doctorial_take_trap() {
  builtin trap - EXIT
  [[ -o posix ]] || function exit { builtin exit "${1-$((BASH_SUBSHELL ? $? : 0))}"; }
  [[ -o posix ]] || builtin export -fn exit # `set -a` would hand it to every script
}

# Takes the status, line, file and each stage's status. Ends non-zero when the statement must stop.
# The trap then returns from each function in turn, and from the statement.
__doctorial_failed() {
  local __doctorial_kind=failed
  [[ $3 == "$__doctorial_sources"/* ]] || return 0 # a script that the page sourced is judged by its status
  if [[ $BASH_SUBSHELL != 0 && -p /dev/stdout ]]; then
    (($1 == 141)) && return 0                            # ended by SIGPIPE, as in `yes | head -1`
    builtin read -t 0 -u 1 && __doctorial_kind=unheard # a pipe with no reader left polls as ready
  fi
  [[ $1 == 141 && $4 == *[!0-9]0 ]] && return 0
  # A job that the page stopped is no failure.
  if [[ -z $__doctorial_in_job || $BASH_SUBSHELL == 0 || ($1 != 130 && $1 != 143) ]]; then
    __doctorial_say "$__doctorial_kind" "${3##*/}" "$2" "$1" "${BASH_COMMAND%%[[:space:]]*}"
  fi
  ((BASH_SUBSHELL)) && builtin exit "$1"
  __doctorial_status=$1
  return 1
}

__doctorial_unset() {
  [[ -z ${__doctorial_pipes-} ]] || __doctorial_say unset "$@"
}

__doctorial_lacks() {
  [[ -z ${__doctorial_pipes-} ]] || __doctorial_say "$@" || builtin true
}

# An array with no elements expands like one that was never made.
__doctorial_undeclared() {
  builtin declare -p "$3" &>/dev/null || __doctorial_unset "$@"
}

# Prints eval's text with the checks in it. $1 and $2 are the place to blame.
__doctorial_rewrite() {
  if [[ ${__doctorial_pipes-} ]]; then
    builtin printf '%s\0' "${@:3}" | "${__doctorial_rewriter[@]}" eval "$1" "$2"
  else
    builtin printf '%s ' "${@:3}"
  fi
}

# Prints a script for another shell with the checks in it. It is $3, or else standard input.
__doctorial_watch() {
  if [[ ${__doctorial_pipes-} ]]; then
    "${__doctorial_rewriter[@]}" watch "$__doctorial_pipes/events" 1 "$@" || builtin echo "exit $?"
  elif (($# > 2)); then
    builtin printf %s "$3"
  else
    builtin printf '%s\n' "$(</dev/stdin)"
  fi
}

# Gives a statement the `$?` and `$_` that the one before it left.
__doctorial_resume() {
  return "$__doctorial_status"
}

__doctorial_reach() {
  __doctorial_status=$? __doctorial_stages=("${PIPESTATUS[@]}") __doctorial_last=$1 __doctorial_reached=1
}

# Says that the statement is over, with what a new shell needs to take this one's place:
# all variables if $1 or else those named after $2, the functions and aliases if $2, and the EXIT trap.
__doctorial_done() {
  while [[ -t 0 ]] && builtin read -t 0 && builtin read -r _; do :; done # typed and never read
  # A redirection for each command leaves out what a DEBUG trap prints, and takes no descriptor that the page may use.
  {
    if (($1)); then
      builtin declare -p >>"$__doctorial_pipes/state"
    elif (($# > 2)); then
      builtin declare -p "${@:3}" >>"$__doctorial_pipes/state" || builtin true # as in `X=1 program`, one may not be set
    fi
    builtin printf '\0' >>"$__doctorial_pipes/state"
    if (($2)); then
      builtin declare -f >>"$__doctorial_pipes/state"
      builtin alias -p >>"$__doctorial_pipes/state"
    fi
    builtin printf '\0%s\0%s\0%s\0' "${PWD-}" "$__doctorial_reached" "$__doctorial_status" >>"$__doctorial_pipes/state"
    builtin trap -p EXIT >>"$__doctorial_pipes/state"
    builtin printf '\0' >>"$__doctorial_pipes/state"
  } >/dev/null
  builtin printf '\n' >>"$__doctorial_pipes/events" # wakes the harness once, not for each line of the state
  __doctorial_reached=0
}
