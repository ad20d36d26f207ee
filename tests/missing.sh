#!/bin/sh
# missing.sh WHAT...: ends a test that lacks a tool or a package. It skips, by the status 77, except in CI, where
# everything should have been installed.
echo "not installed: $*"
case "${CI:-}" in
  "" | 0 | false) exit 77 ;;
  *) exit 1 ;;
esac
