"""Debian's programs, which judge the configuration that we generate."""

import os
import shutil

import pytest


def debian_program(name, package):
    """The path of a program, or of a file given in full. Without it the test skips, or under `.ci/run` fails."""
    found = shutil.which(name, mode=os.F_OK, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found:
        give_up = pytest.fail if os.environ.get("REQUIRE_DEBIAN_PROGRAMS") else pytest.skip
        give_up(f"{name} is not installed; it is in the Debian package {package}")
    return found
