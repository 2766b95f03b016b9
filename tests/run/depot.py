"""The depot of depot.ucm on a virtual clock. It answers after the milliseconds of its argument."""

import json
import sys

for line in map(json.loads, sys.stdin):
    if "reset" in line:
        left, item = None, 0
        print(json.dumps({"ready": {"clock": "virtual"}}), flush=True)
    elif "message" in line:
        left, item = int(sys.argv[1]), line["message"]["args"][0]
    elif left is not None and left <= line["wait"]:
        done = {"from": "Depot", "to": "Customer", "name": "Done", "args": [item]}
        print(json.dumps({"message": done}), json.dumps({"waited": left}), sep="\n", flush=True)
        left = None
    else:
        left = left and left - line["wait"]
        print(json.dumps({"waited": line["wait"]}), flush=True)
