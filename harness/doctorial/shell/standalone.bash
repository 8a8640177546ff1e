# Stops at the first failure, as `doctorial run` does. Unlike it, this script sets no timeouts, does not wait for
# workloads, masks no secrets, pipes in the replies to prompts, accepts any number where there is a tolerance, and
# judges the lines that it hands to another shell by their status alone.
set -uE
shopt -s expand_aliases extglob
__doctorial_tmp=$(mktemp -d)
exec {__doctorial_stderr}>&2

__doctorial_stop() {
  printf '%s: %s\n' "${__doctorial_step-}" "$1" >&"$__doctorial_stderr"
  : >"$__doctorial_tmp/failed"
  exit 1
}

__doctorial_failed() {
  [[ -z $2 || $2 == "${BASH_SOURCE[0]}" ]] || return 0                 # a sourced script is judged by its status
  [[ $1 == 141 && $BASH_SUBSHELL != 0 && -p /dev/stdout ]] && return 0 # a writer whose reader had enough
  [[ $1 == 141 && $3 == *[!0-9]0 ]] && return 0                        # the same, under pipefail
  [[ $__doctorial_in_job && ($1 == 130 || $1 == 143) ]] && exit "$1"   # a job that the page stopped
  [[ ${__doctorial_trying-} ]] && : >"$__doctorial_tmp/missed" && exit "$1"
  __doctorial_stop "a command ended with status $1"
}

__doctorial_arm() {
  local __doctorial_given=$?
  set -uE
  trap '__doctorial_failed "$?" "${BASH_SOURCE[0]-}" "${PIPESTATUS[*]}"' ERR
  # A page's own EXIT trap must not take the place of the cleanup.
  if ((BASH_SUBSHELL == 0)) && [[ $(trap -p EXIT) != *__doctorial_end* ]]; then
    eval "set -- $(trap -p EXIT)"
    __doctorial_page_trap=${3-}
    trap __doctorial_end EXIT
  fi
  return "$__doctorial_given"
}

__doctorial_lacks() {
  [[ ${__doctorial_trying-} ]] && : >"$__doctorial_tmp/missed" && exit 1
  [[ $1 != source ]] || __doctorial_stop "the command after ! ended with status $4"
  __doctorial_stop "a condition needs the $1 $5, which is missing"
}

# A failure in a subshell cannot end the script, so it leaves a mark.
__doctorial_check() { [[ ! -e $__doctorial_tmp/failed ]] || exit 1; }
__doctorial_at() { __doctorial_check && __doctorial_step=$1; }

# Runs a function in a subshell, where a failure is noted and ends only that attempt.
__doctorial_try() {
  rm -f "$__doctorial_tmp/missed"
  trap - ERR
  (__doctorial_trying=1 && __doctorial_arm; "$1"; __doctorial_save) <&0 &
  wait "$!" && __doctorial_status=0 || __doctorial_status=$?
  [[ $__doctorial_status == 0 && -e $__doctorial_tmp/missed ]] && __doctorial_status=1
  __doctorial_arm || :
}

# What a retried step sets must outlive its subshell.
__doctorial_save() {
  local own='^(BASH.*|__doctorial.*|own|_|DIRSTACK|E?UID|EPOCH.*|FUNCNAME|GROUPS|LINENO|PIPESTATUS|PPID|S?RANDOM|SECONDS|SHELLOPTS)$'
  { declare -p $(compgen -v | grep -vE "$own") && printf 'cd %q\n' "$PWD"; } >"$__doctorial_tmp/state"
}

# Gives output line $1 a pattern of its own, moving earlier lines to other patterns where it must.
__doctorial_pair() {
  local at
  for at in "${!patterns[@]}"; do
    [[ -z ${tried[at]-} && $1 == ${patterns[at]} ]] || continue
    tried[at]=1
    if [[ -z ${paired[at]+x} ]] || __doctorial_pair "${paired[at]}"; then
      paired[at]=$1
      return 0
    fi
  done
  return 1
}

# Each pattern must match a whole line of the last output. The arguments are met in order, and each holds patterns, one
# a line, that may match in any order.
__doctorial_expect() {
  local line patterns=() paired=() tried=()
  cat "$__doctorial_tmp/output"
  while (($#)) && { read -r line || [[ $line ]]; }; do
    line=${line%$'\r'} line=${line//$'\e'\[*([0-9;])[A-Za-z]/}
    ((${#patterns[@]})) || mapfile -t patterns <<<"$1"
    tried=()
    if __doctorial_pair "${line##*$'\r'}" && ((${#paired[@]} == ${#patterns[@]})); then
      patterns=() paired=()
      shift
    fi
  done <"$__doctorial_tmp/output"
  : >"$__doctorial_tmp/output"
  (($# == 0)) || { printf 'the output has no line like: %s\n' "${1//\\/}" >&2 && return 1; }
}

__doctorial_background() {
  local log=$__doctorial_tmp/$1.log
  set -m
  __doctorial_in_job=x "$1" </dev/null > >(tee "$log") 2>&1 &
  set +m
  __doctorial_groups+=("$!")
  until [[ -z $2 ]] || grep -qsF -e "$2" "$log"; do
    kill -0 "$!" 2>/dev/null || { sleep 0.2 && grep -qsF -e "$2" "$log"; } || __doctorial_stop "ended without printing $2"
    sleep 0.1
  done
}

__doctorial_say() { [[ $4 == 137 ]] || __doctorial_stop "a background job ended with status $4"; }

__doctorial_end() {
  local __doctorial_status=1 __doctorial_item
  trap - ERR EXIT
  set +e
  [[ -s $__doctorial_tmp/output ]] && cat "$__doctorial_tmp/output" >&"$__doctorial_stderr"
  [[ ${__doctorial_finished-} && ! -e $__doctorial_tmp/failed ]] && __doctorial_status=0
  for __doctorial_item in "${__doctorial_cleanup[@]}"; do
    rm -f "$__doctorial_tmp/failed"
    ("$__doctorial_item") >&"$__doctorial_stdout" 2>&"$__doctorial_stderr"
    [[ $? == 0 && ! -e $__doctorial_tmp/failed ]] || __doctorial_status=1
  done
  [[ -z ${__doctorial_py-} ]] || __doctorial_python_end >&"$__doctorial_stdout"
  eval "${__doctorial_page_trap-}"
  for __doctorial_item in "${__doctorial_groups[@]}"; do kill -- "-$__doctorial_item" 2>/dev/null; done
  rm -rf "$__doctorial_tmp"
  exit "$__doctorial_status"
}

exec {__doctorial_stdout}>&1
__doctorial_cleanup=() __doctorial_groups=()
__doctorial_arm
