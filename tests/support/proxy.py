"""Relays HTTP to a server on loopback, adding delays and faults on request. Run as `python proxy.py UPSTREAM_PORT`."""

import asyncio
import contextlib
import json
import re
import sys
import time
from urllib.parse import unquote

REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (\S+) HTTP/1\.1\r\n")
VIRTUAL_HOST = re.compile(rb"(?i)(?<=\r\nhost: )(\w+)\.(?=localhost)")
CODES = {301: "PermanentRedirect", 403: "AccessDenied", 429: "TooManyRequests", 500: "InternalError", 503: "SlowDown"}


class Proxy:
    def __init__(self, upstream_port):
        self.upstream_port = upstream_port
        self.rules, self.log, self.matches = {}, [], 0

    def control(self, target):
        if rules := target.partition("?")[2]:
            self.rules, self.log, self.matches = json.loads(unquote(rules)), [], 0
        return json.dumps(self.log).encode()

    def fault(self, request, addressing):
        if self.rules.get("addressing") not in (None, addressing):
            return 403
        if not self.rules.get("fault") or not re.search(self.rules["match"], request):
            return None
        self.matches += 1
        turn, offset = divmod(self.matches - 1 - self.rules["skip"], self.rules["every"])
        faults = self.rules["fault"] if isinstance(self.rules["fault"], list) else [self.rules["fault"]]
        return faults[turn % len(faults)] if offset == 0 and 0 <= turn < (self.rules["times"] or turn + 1) else None

    async def serve(self, reader, writer):
        upstream_reader, upstream = await asyncio.open_connection("127.0.0.1", self.upstream_port, limit=1 << 20)
        entry = {"bytes": 0, "fault": None}

        async def relay_replies():
            with contextlib.suppress(ConnectionError):
                while reply := await upstream_reader.read(1 << 20):
                    if entry["fault"] == "lost reply" and re.search(rb"HTTP/1\.1 [2-5]", reply):
                        break
                    if entry["fault"] == "cut short":
                        head, gap, body = reply.partition(b"\r\n\r\n")
                        writer.write(head + gap + body[: len(body) // 2])
                        break
                    entry["bytes"] += len(reply)
                    writer.write(reply)
                    await writer.drain()
            writer.transport.abort() if entry["fault"] == "lost reply" else writer.close()

        replies = asyncio.create_task(relay_replies())
        with contextlib.suppress(ConnectionError):
            while chunk := await reader.read(1 << 20):
                # Clients wait for each reply, so a request always begins a chunk.
                if REQUEST.match(chunk):
                    chunk, addressing = as_path_style(chunk)
                    method, target = (part.decode() for part in REQUEST.match(chunk).groups())
                    if target.startswith("/_control"):
                        await answer(reader, writer, 200, self.control(target))
                        break
                    entry = describe(f"{method} {unquote(target)}", chunk[:4096])
                    entry["fault"] = fault = self.fault(entry["request"], addressing)
                    self.log.append(entry)
                    if fault in CODES:
                        body = f"<Error><Code>{CODES[fault]}</Code><Message>injected</Message></Error>".encode()
                        await answer(reader, writer, fault, b"" if method == "HEAD" else body, self.rules["header"])
                    if fault in (*CODES, "dropped"):
                        break
                    if fault == "no ranges":
                        chunk = re.sub(rb"(?i)\r\nrange: [^\r]*", b"", chunk, count=1)
                    await asyncio.sleep(self.rules.get("latency", 0))
                upstream.write(chunk)
                await upstream.drain()
        replies.cancel()
        upstream.close()
        writer.close()


def as_path_style(chunk):
    """The request with its bucket in the path, and the addressing that the client chose."""
    if bucket := VIRTUAL_HOST.search(chunk[:4096]):
        return VIRTUAL_HOST.sub(b"", chunk, count=1).replace(b" /", b" /" + bucket[1] + b"/", 1), "virtual"
    return chunk, "path"


def describe(request, start):
    headers = start.partition(b"\r\n\r\n")[0].decode("latin-1")
    return {"request": request, "headers": headers, "time": time.time(), "bytes": 0}


async def answer(reader, writer, status, body, header=""):
    lines = [f"HTTP/1.1 {status} -", "Connection: close", f"Content-Length: {len(body)}", header]
    writer.write("\r\n".join(filter(None, lines)).encode() + b"\r\n\r\n" + body)
    await reader.read()


async def main():
    server = await asyncio.start_server(Proxy(int(sys.argv[1])).serve, "127.0.0.1", 0, limit=1 << 20, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
