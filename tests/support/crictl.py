"""A stand-in for crictl, whose runtime is the runtime.json beside it."""

import sys

CRICTL = f"""
    #!{sys.executable} -S
    import json, pathlib, sys
    file = pathlib.Path(__file__).with_name("runtime.json")
    state, command = json.loads(file.read_text()), sys.argv[2]
    if {{command, sys.argv[-1]}} & set(state.get("failing", ())):
        sys.exit("the runtime refuses")
    if command == "rmi":
        state["images"] = [image for image in state["images"] if image["id"] != sys.argv[-1]]
        file.write_text(json.dumps(state))
    print(json.dumps(state))
"""
