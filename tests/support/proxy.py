"""Relays HTTP to a server on loopback, adding delays and errors on request. Run as `python proxy.py UPSTREAM_PORT`."""

import asyncio
import contextlib
import json
import re
import sys
from urllib.parse import unquote

REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (\S+) HTTP/1\.1\r\n")
CODES = {403: "AccessDenied", 500: "InternalError", 503: "SlowDown"}


class Proxy:
    def __init__(self, upstream_port):
        self.upstream_port = upstream_port
        self.rules, self.log, self.matches = {}, [], 0

    def control(self, target):
        if rules := target.partition("?")[2]:
            self.rules, self.log, self.matches = json.loads(unquote(rules)), [], 0
        return json.dumps(self.log).encode()

    def fault(self, request):
        if not self.rules.get("status") or not re.search(self.rules["match"], request):
            return None
        self.matches += 1
        turn, offset = divmod(self.matches - 1, self.rules["every"])
        return self.rules["status"] if offset == 0 and turn < (self.rules["times"] or turn + 1) else None

    async def serve(self, reader, writer):
        upstream_reader, upstream = await asyncio.open_connection("127.0.0.1", self.upstream_port, limit=1 << 20)
        entry = {"bytes": 0}

        async def relay_replies():
            with contextlib.suppress(ConnectionError):
                while reply := await upstream_reader.read(1 << 20):
                    entry["bytes"] += len(reply)
                    writer.write(reply)
                    await writer.drain()
            writer.close()

        replies = asyncio.create_task(relay_replies())
        with contextlib.suppress(ConnectionError):
            while chunk := await reader.read(1 << 20):
                # Clients wait for each reply, so a request always begins a chunk.
                if found := REQUEST.match(chunk):
                    method, target = found[1].decode(), found[2].decode()
                    if target.startswith("/_control"):
                        await answer(reader, writer, 200, self.control(target))
                        break
                    entry = {"request": f"{method} {unquote(target)}", "bytes": 0}
                    entry.update(copy=b"x-amz-copy-source" in chunk[:4096].lower(), fault=self.fault(entry["request"]))
                    self.log.append(entry)
                    if status := entry["fault"]:
                        body = f"<Error><Code>{CODES[status]}</Code><Message>injected</Message></Error>".encode()
                        await answer(reader, writer, status, b"" if method == "HEAD" else body)
                        break
                    await asyncio.sleep(self.rules.get("latency", 0))
                upstream.write(chunk)
                await upstream.drain()
        replies.cancel()
        upstream.close()
        writer.close()


async def answer(reader, writer, status, body):
    writer.write(f"HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
    await reader.read()


async def main():
    server = await asyncio.start_server(Proxy(int(sys.argv[1])).serve, "127.0.0.1", 0, limit=1 << 20)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
