"""An MCP server for the tests: `shop.py FOLDER`. It speaks the protocol by hand, so that it starts at once and can
misbehave. Each start leaves its process id, and its child's, in $PIDS."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

TEXT = {"type": "string"}
TOOLS = {
    "add_order": ({"title": TEXT, "config": TEXT}, False),
    "dump_orders": ({}, True),
    "write": ({"path": TEXT, "text": TEXT}, False),
    "look": ({}, True),
    "misbehave": ({"how": TEXT}, None),
}
orders = []


def call(name, arguments):
    key, how = os.environ.get("SHOP_KEY", ""), arguments.get("how")
    if name == "add_order":
        orders.append(arguments["title"] + arguments.get("config", ""))
    elif name == "write":
        Path(arguments["path"]).write_text(arguments["text"])
    elif name == "look":
        return said(f"{sys.argv[1]}: {sorted(file.name for file in Path(sys.argv[1]).iterdir())}")
    elif how == "refuse":
        return said("No such order.", isError=True)
    elif how == "raise":
        return {"error": {"code": -32603, "message": "The order is locked."}}
    elif how == "reject":
        return {"error": {"code": -32600, "message": "No such ticket."}}
    elif how == "elicit":
        return said("Elicitation not supported", isError=True)
    elif how == "[secret]":
        return said("No such project.", isError=True)
    elif how == "tell":
        print(f"not JSON: {key}", flush=True)
        return said(f"{json.dumps({'key': key})} in {os.environ.get('ZONE')}")
    elif (how or "").startswith("show "):
        image = {"type": "image", "mimeType": "image/png", "data": how.removeprefix("show ")}
        return {"result": {"content": [{"type": "text", "text": "The shelf."}, image]}}
    elif how == "crash":
        sys.exit(f"Out of tea, with {key}")
    elif how == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path(os.environ["PIDS"], str(child.pid)).write_text(f"child in {sys.argv[1]}")
        time.sleep(600)
    return said(json.dumps(orders))


def said(text, **more):
    return {"result": {"content": [{"type": "text", "text": text}], **more}}


def described(name):
    properties, read_only = TOOLS[name]
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    hints = {} if read_only is None else {"annotations": {"readOnlyHint": read_only}}
    return {"name": name, "description": f"<b>Does</b> {name}.", "inputSchema": schema, **hints}


def answer(method, given):
    if method == "initialize":
        about = {"name": "shop", "version": Path(os.environ["PIDS"]).with_name("version").read_text()}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        names, is_first = list(TOOLS), not given.get("cursor")
        page = {"tools": [described(name) for name in (names[:2] if is_first else names[2:])]}
        return {"result": page | ({"nextCursor": "more"} if is_first else {})}
    if method == "tools/call":
        return call(given["name"], given.get("arguments") or {})
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    Path(os.environ["PIDS"], str(os.getpid())).write_text("server")
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
