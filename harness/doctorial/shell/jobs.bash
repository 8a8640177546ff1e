# Judges the jobs that a page starts with `&`, and reports a failed one to __doctorial_say.
# __doctorial_has_jobs is unset in another bash, to which the page may have exported these with a function of its own.
declare -A __doctorial_jobs=() __doctorial_parents=()
__doctorial_has_jobs=1 __doctorial_in_job=

# Follows each `&`. Given a place, the job fails the page unless the page waits for it by name or kills it.
__doctorial_job() {
  __doctorial_in_job=${__doctorial_in_job%x}
  [[ -z ${__doctorial_has_jobs-} || $# == 0 ]] || __doctorial_jobs[$!]=$1$'\t'$2 __doctorial_parents[$!]=$BASHPID
}

# Calls $1 with the process id of each job that the other arguments name.
__doctorial_each() {
  local __doctorial_id
  [[ ${__doctorial_has_jobs-} ]] || return 0
  for __doctorial_id in "${@:2}"; do
    [[ $__doctorial_id == %* && $(builtin jobs -l "$__doctorial_id" 2>/dev/null) =~ \ ([0-9]+)\  ]] && __doctorial_id=${BASH_REMATCH[1]}
    [[ $__doctorial_id && $__doctorial_id != *[!0-9]* ]] && "$1" "$__doctorial_id"
  done
  return 0
}

__doctorial_forget() {
  builtin unset "__doctorial_jobs[$1]"
}

# One that had already ended is still judged: it was not the page that stopped it.
__doctorial_forget_running() {
  ! builtin kill -0 "$1" 2>/dev/null || __doctorial_forget "$1"
}

__doctorial_kill() {
  [[ ${1-} == -0 ]] || __doctorial_each __doctorial_forget_running "$@"
  # A plan's script has an EXIT trap, under which bash loses a signal that reaches a job between its fork and its exec.
  [[ -z ${__doctorial_tmp-} || ${1-} == -0 ]] || command -p sleep 0.1
  builtin kill "$@"
}

# `wait` gives the page the status of the last job that it names, and hides the others'.
__doctorial_wait() {
  if (($# == 0)); then
    [[ -z ${__doctorial_has_jobs-} ]] || __doctorial_each __doctorial_judge "${!__doctorial_jobs[@]}"
  else
    [[ $1 == -* ]] || __doctorial_each __doctorial_judge "${@:1:$#-1}"
    __doctorial_each __doctorial_forget "$@"
  fi
  builtin wait "$@"
}

__doctorial_judge() {
  local __doctorial_end=0
  [[ ${__doctorial_jobs[$1]-} && ${__doctorial_parents[$1]} == "$BASHPID" ]] || return 0
  builtin wait "$1" 2>/dev/null || __doctorial_end=$?
  case $__doctorial_end in
    0 | 130 | 141 | 143) ;;
    *) __doctorial_say job "${__doctorial_jobs[$1]%$'\t'*}" "${__doctorial_jobs[$1]#*$'\t'}" "$__doctorial_end" ;;
  esac
  __doctorial_forget "$1"
}

__doctorial_judge_ended() {
  local __doctorial_id
  for __doctorial_id in "${!__doctorial_jobs[@]}"; do
    builtin kill -0 "$__doctorial_id" 2>/dev/null || __doctorial_judge "$__doctorial_id"
  done
}
