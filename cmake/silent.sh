#!/bin/sh
# Runs a command, and fails if it fails or prints anything on stderr.
{ noise=$("$@" 2>&1 >&3); } 3>&1
status=$?
[ -z "$noise" ] && exit "$status"
printf 'Printed on stderr:\n%s\n' "$noise"
exit $((status ? status : 1))
