"""What the simulated systems share: a virtual clock with timers, and the adapter's protocol.

The one argument names a variant of the system. `--list` prints the correct ones on one line, and the faulty
ones on the next.
"""

import json
import sys

variant = sys.argv[1]


def bug(name):
    return variant == name


class System:
    """A subclass has a method for each message that it takes, with the sender as the first argument."""

    name = ""

    def __init__(self):
        self.now, self.timers, self.out = 0, {}, []

    def say(self, to, name, *args):
        self.out.append({"from": self.name, "to": to, "name": name, "args": args})

    def start(self, timer, millis, action):
        self.timers[timer] = self.now + millis, action

    def stop(self, timer):
        self.timers.pop(timer, None)

    def wait(self, millis):
        began = self.now
        while self.timers:
            timer = min(self.timers, key=lambda it: self.timers[it][0])
            if self.timers[timer][0] > (self.now if self.out else began + millis):
                break
            self.now, action = self.timers.pop(timer)
            action()
        if not self.out:
            self.now = began + millis
        return self.now - began


def serve(make, correct, faulty):
    if variant == "--list":
        return print(correct, " ".join(faulty.split()), sep="\n")
    if variant not in correct.split() + faulty.split():
        sys.exit(f"there is no variant {variant}")
    system = make()
    for line in map(json.loads, sys.stdin):
        if message := line.get("message"):
            getattr(system, message["name"])(message["from"], *message["args"])
            continue
        if "reset" in line:
            system = make()
            answers = [{"ready": {"clock": "virtual"}}]
        else:
            waited = system.wait(line["wait"])
            answers = [*({"message": it} for it in system.out), {"waited": waited}]
            system.out = []
        sys.stdout.write("".join(json.dumps(it) + "\n" for it in answers))
        sys.stdout.flush()
