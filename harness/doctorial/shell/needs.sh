# Follows a command whose failure is handled, and reports a missing program or file to __doctorial_lacks.
# Takes a place, the program, the lowest status that a missing file gives, the files, and last `$_`.
# Where the lowest status is 0, any failure is reported. If __doctorial_lacks exits with a failure, so does the shell.
# Plain sh, since it also runs in the shells that a page starts. It ends with the command's status.
__doctorial_needs() {
  set -- "$?" "$@"
  case $1 in 0) return 0 ;; esac
  (
    __doctorial_end=$1 __doctorial_key=$2 __doctorial_at=$3 __doctorial_lowest=$5
    if [ "$1" = 127 ] && [ "$4" ] && ! command -v "$4"; then __doctorial_lacks program "$2" "$3" "$1" "$4"; fi
    [ "$1" -ge "$5" ] && [ "$1" -lt 128 ] || exit 0
    shift 5
    while [ "$#" -gt 1 ]; do
      [ -e "$1" ] || __doctorial_lacks file "$__doctorial_key" "$__doctorial_at" "$__doctorial_end" "$1"
      shift
    done
    [ "$__doctorial_lowest" != 0 ] || __doctorial_lacks source "$__doctorial_key" "$__doctorial_at" "$__doctorial_end" ""
  ) >/dev/null || exit
  return "$1"
}
