# Tells the harness a secret. Plain sh, joined into one line, so each line is a whole command or opens a block.
# @INBOX@, @PYTHON@ and @TAP@ are filled in. The pipe is opened both ways, which never waits for a reader.

__doctorial_tell() {
  if [ -p @INBOX@ ] && [ -w @INBOX@ ]; then command printf '%s\0' "$@" 9<>@INBOX@ >&9 || :; fi
}

# Follows a command that sets variables, with a NAME=VALUE for each and last `$_`. Ends with the command's status.
__doctorial_keep() {
  set -- "$?" "$@"
  __doctorial_tell_but_last "$@"
  return "$1"
}

__doctorial_tell_but_last() {
  while shift && [ "$#" -gt 1 ]; do if [ "$1" = '*' ]; then __doctorial_tell "*=$(declare -p || :)"; else __doctorial_tell "$1"; fi; done
}

# Ends a substitution whose output was caught in a variable: tells it under the name $1, and passes it and its status on.
__doctorial_pass() {
  set -- "$?" "$1"
  __doctorial_tell "$2=$__doctorial_caught"
  command printf %s "$__doctorial_caught"
  return "$1"
}

# A variable could not hold every byte. Another user may be unable to run the program.
__doctorial_tap() {
  if [ -x @PYTHON@ ] && [ -r @TAP@ ]; then @PYTHON@ -I -S @TAP@ @INBOX@; else cat; fi
}

# Runs a command that prints a secret.
__doctorial_issuing() (
  { set +x; } 2>/dev/null
  { __doctorial_end=$({ { "$@" 8>&- 9>&- && echo 0 >&9 || echo "$?" >&9; } | __doctorial_tap >&8; } 9>&1) || exit; } 8>&1
  exit "${__doctorial_end:-1}"
)

# Runs a command that reads a secret. It keeps a terminal, at which it may ask or refuse.
__doctorial_taking() (
  { set +x; } 2>/dev/null
  if [ -t 0 ]; then "$@"; else __doctorial_tap | "$@"; fi
)
