"""Calls the app's own routes, as a script would."""

import json
import secrets
import urllib.error
import urllib.request


def fetch(url, body=None, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def call(app, route, visitor="ann", **values):
    """Sends each control's default, but for `values`, which go by label. Returns the route's last message."""
    event, session = next(each for each in app.page.fns.values() if each.api_name == route), secrets.token_hex(4)
    keys = [(getattr(each, "label", None) or "first").split(":")[0].split(",")[0].lower() for each in event.inputs]
    data = [values.get(key.replace(" ", "_"), each.value) for key, each in zip(keys, event.inputs, strict=True)]
    assert values.keys() <= {key.replace(" ", "_") for key in keys}
    body = json.dumps({"data": data, "fn_index": event._id, "session_hash": session}).encode()
    headers = {"Content-Type": "application/json", "Cookie": f"toolboard-visitor={visitor}"}
    if not event.queue:
        return fetch(f"{app.url}gradio_api/run/{route}", body, **headers)[1]
    fetch(f"{app.url}gradio_api/queue/join", body, **headers)
    messages = fetch(f"{app.url}gradio_api/queue/data?session_hash={session}")[1].splitlines()
    return next(line for line in messages if "process_completed" in line)


def news(app, **data):
    [live] = [each for each in app.page.blocks.values() if getattr(each, "elem_id", None) == "live"]
    body = json.dumps({"component_id": live._id, "fn_name": "news", "session_hash": "s", "data": data}).encode()
    return fetch(f"{app.url}gradio_api/component_server/", body, **{"Content-Type": "application/json"})


def upload(app, name, text, **headers):
    body = f'--b\r\nContent-Disposition: form-data; name="files"; filename="{name}"\r\n\r\n{text}\r\n--b--\r\n'.encode()
    return fetch(f"{app.url}gradio_api/upload", body, **{"Content-Type": "multipart/form-data; boundary=b"}, **headers)


def uploaded(app, name, text):
    [path] = json.loads(upload(app, name, text)[1])
    return file_at(path)


def file_at(path):
    return {"path": str(path), "meta": {"_type": "gradio.FileData"}}
