"""Repositories, with the real git and none of the caller's identity."""

import os
import subprocess

from . import write

_SETTINGS = "user.name=Test", "user.email=test@example.com", "commit.gpgsign=false", "protocol.file.allow=always"


def git(folder, *arguments, date=None):
    command = ["git", "-C", folder, *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    environ = os.environ | ({"GIT_COMMITTER_DATE": date} if date else {})
    return subprocess.check_output(command, text=True, env=environ).strip()


def commit(folder, files=(), **options):
    write(folder, dict(files))
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=Change", **options)
    return git(folder, "rev-parse", "HEAD")
