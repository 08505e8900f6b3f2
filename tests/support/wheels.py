"""A folder of tiny wheels, and an index that serves it on loopback with upload times."""

import json
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Wheels:
    def __init__(self, folder):
        self.folder, self.dates = folder, {}
        folder.mkdir(parents=True)

    def add(self, name, version, cost=1, *, needs=(), date="2020-01-01", tag="py3-none-any"):
        """Publishes a module with a `COST` and a `VERSION`, and a program that prints that."""
        file, info = f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
        metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        with zipfile.ZipFile(self.folder / file, "w") as wheel:
            code = f"COST, VERSION = {cost!r}, {version!r}\ndef main(): print(VERSION)\n"
            wheel.writestr(f"{name}.py", code)
            needed = [f"Requires-Dist: {each}" for each in needs]
            wheel.writestr(f"{info}/METADATA", "\n".join([*metadata, *needed, ""]))
            wheel.writestr(
                f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}"
            )
            wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name}={name}:main\n")
            wheel.writestr(f"{info}/RECORD", "")
        self.dates[file] = f"{date}T00:00:00Z"

    @contextmanager
    def served(self):
        """Gives the index's URL. While `is_down` is set, it answers 503."""
        self.is_down = False
        handler = partial(_Index, self, directory=self.folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/simple"
            finally:
                server.shutdown()


class _Index(SimpleHTTPRequestHandler):
    def __init__(self, wheels, *arguments, **options):
        self.wheels = wheels
        super().__init__(*arguments, **options)

    def do_GET(self):
        if self.wheels.is_down:
            return self.send_error(503)
        if not self.path.startswith("/simple/"):
            return super().do_GET()
        files = [
            {"filename": file, "url": f"/{file}", "hashes": {}, "upload-time": date}
            for file, date in self.wheels.dates.items()
            if file.split("-")[0] == self.path.split("/")[2]
        ]
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.end_headers()
        return self.wfile.write(json.dumps({"files": files}).encode())

    def log_message(self, *_):
        pass
