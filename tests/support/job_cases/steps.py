"""Steps and actions that the cases are made of."""

import hashlib
import json
from base64 import b64encode
from pathlib import PurePosixPath
from shlex import quote

from osdc_deploy.rehearsal import JobStep

from .images import TOOL

ODD = "pa$$word $(HOME) $HOME 'single' \"double\" \\ ü\nsecond line"
SECRET = "not-for-the-audit-log"


def run(script, **options):
    """A step that runs whatever the earlier ones did, so that one job can show many cases."""
    return JobStep("", script, **{"always": True} | options)


def use(action, **options):
    return JobStep("", uses=action, always=True, **options)


def docker(script, image=TOOL, **options):
    return use(f"docker://{image.reference}", inputs={"entrypoint": "sh", "args": f'-ec "{script}"'}, **options)


def write(files):
    """A step that writes files as a checkout would. They are encoded, so that no expression in them is read."""
    lines = []
    for path, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        lines.append(f"mkdir -p {quote(str(PurePosixPath(path).parent))}")
        lines.append(f"echo '{b64encode(text.encode()).decode()}' | base64 -d >{quote(path)}")
    return run("\n".join(lines))


def hash_of(*contents):
    return hashlib.sha256(b"".join(hashlib.sha256(each.encode()).digest() for each in contents)).hexdigest()


def until(file):
    return f"until [ -e {file} ]; do sleep 0.1; done"


def javascript(main, post=""):
    """An action whose program prints with `say` and writes to the files of commands with `append`."""
    start = (
        'const { env } = process, fs = require("fs"), say = console.log;\n'
        'const append = (name, line) => fs.appendFileSync(env[name], line + "\\n");\n'
    )
    runs = {"using": "node24", "main": "main.js", **({"post": "post.js"} if post else {})}
    definition = {"name": "a", "inputs": {"to-whom": {"default": "nobody"}}, "runs": runs}
    return {"action.yml": json.dumps(definition), "main.js": start + main, "post.js": start + post}


def composite(*steps, **definition):
    return {"action.yml": json.dumps({"name": "a", "runs": {"using": "composite", "steps": steps}, **definition})}


def below(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


WRITE_ALL_FILES = """
    echo "out=kept" >>"$GITHUB_OUTPUT"
    printf 'AFTER_THE_END<<END\\ntwo\\nlines\\nEND\\n' >>"$GITHUB_ENV"
    echo /from/the/end >>"$GITHUB_PATH"
    echo "# Summary" >>"$GITHUB_STEP_SUMMARY"
"""
READ_ALL_FILES = run('echo "${{ steps.ended.outputs.out }} $AFTER_THE_END ${PATH%%:*}"')
ALL_FILES = "kept two\nlines /from/the/end\n"
