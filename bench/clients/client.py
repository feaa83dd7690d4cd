"""Opens a link of $LOCAL, and makes the call that each line of input describes. It prints a line after each step."""

import json
import os
import subprocess
import sys

import sow


class Sandbox:
    def __init__(self, box: str) -> None:
        self.id = os.path.basename(box)
        self.command = [os.environ["SANDBOX_SIM"], "-dir", box, "-delay", os.environ["DELAY"]]

    def run(self, script: str) -> tuple[int, str]:
        ran = json.loads(subprocess.check_output([*self.command, "run"], input=script.encode()))
        return ran["exit"], ran["output"]

    def put(self, path: str, data: bytes) -> None:
        subprocess.run([*self.command, "put", path], input=data, check=True)


def open_link() -> sow.Link:
    if box := os.environ.get("BOX"):
        return sow.open(os.environ["LOCAL"], sandbox=Sandbox(box), path=os.environ["REMOTE"])
    return sow.open(os.environ["LOCAL"])


def clone() -> None:
    state, target = os.environ["STATE"], os.environ["HOST"] + ":" + os.environ["REMOTE"]
    with sow.open(state + "/clone", target=target, rsh=os.environ["RSH"], remote_state=state + "/remote") as new:
        new.clone()


with open_link() as link:
    print(flush=True)
    for line in sys.stdin:
        call = json.loads(line)
        if call.get("method") == "clone":
            clone()
        elif call.get("method") == "move_links":
            sow.move_links(os.environ["STATE"] + "/moved", os.environ["LOCAL"])
        elif "method" in call:
            getattr(link, call["method"])(*call.get("args", []), **call.get("options", {}))
        elif "seed" in call:
            link.seed()
        elif "push" in call:
            link.push()
        elif "read" in call:
            link.read(call["read"])
        elif (ran := link.exec(call["exec"], pull=True)).exit != 0:
            sys.exit(ran.stderr)
        print(flush=True)
