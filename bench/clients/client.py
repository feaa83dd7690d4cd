"""Makes the call that each line of input describes, on the link of $LOCAL, and then prints a line."""

import json
import os
import sys

import sow

with sow.open(os.environ["LOCAL"]) as link:
    for line in sys.stdin:
        call = json.loads(line)
        if "read" in call:
            link.read(call["read"])
        elif (ran := link.exec(call["exec"], pull=True)).exit != 0:
            sys.exit(ran.stderr)
        print(flush=True)
