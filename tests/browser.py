"""Headless Chromium, driven over the DevTools pipe."""

import base64
import json
import shutil
import socket
import subprocess

CHROMIUM = shutil.which("chromium")


class Browser:
    def __init__(self, profile):
        self.pipe, child_socket = socket.socketpair()
        self.pipe.settimeout(120)
        # Chromium reads descriptor 3 and writes descriptor 4. Host name resolution is disabled.
        argv = ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "sh", CHROMIUM, "--headless"]
        options = [
            "--no-sandbox",
            "--remote-debugging-pipe",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        with child_socket:
            self.process = subprocess.Popen(
                [*argv, *options, "--disable-gpu", f"--user-data-dir={profile}"],
                stdin=child_socket,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        self.buffer, self.events, self.session = b"", [], {}
        page = self.call_method("Target.createTarget", url="about:blank")
        self.session = self.call_method("Target.attachToTarget", flatten=True, **page)
        self.call_method("Page.enable")
        self.call_method("Network.enable")

    def close(self):
        self.session = {}
        self.call_method("Browser.close")
        self.pipe.close()
        self.process.wait()

    def receive_message(self):
        while b"\0" not in self.buffer:
            if not (chunk := self.pipe.recv(1 << 20)):
                raise EOFError("Chromium closed the DevTools pipe")
            self.buffer += chunk
        text, self.buffer = self.buffer.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call_method(self, method, **parameters):
        message = {"id": 1, "method": method, "params": parameters, **self.session}
        self.pipe.sendall(json.dumps(message).encode() + b"\0")
        while "id" not in (reply := self.receive_message()):
            pass
        return reply["result"]

    def get_events(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open_page(self, path, width, scheme):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call_method("Emulation.setDeviceMetricsOverride", **size)
        media = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call_method("Emulation.setEmulatedMedia", features=media)
        self.events.clear()
        self.call_method("Page.navigate", url=path.as_uri())
        while not self.get_events("Page.loadEventFired"):
            self.receive_message()

    def evaluate(self, expression):
        reply = self.call_method("Runtime.evaluate", expression=expression, returnByValue=True)
        return reply["result"]["value"]

    def capture_screenshot(self):
        reply = self.call_method("Page.captureScreenshot", captureBeyondViewport=True)
        return base64.b64decode(reply["data"])
