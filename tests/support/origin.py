"""Serves a folder on loopback as a web server, as the Hub and as Google Cloud Storage.

Run as `python origin.py FOLDER`. The Hub keeps a revision in FOLDER/OWNER/NAME/REVISION, and a bucket is FOLDER/BUCKET.
"""

import asyncio
import json
import sys
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

ROOT = Path(sys.argv[1])
TOKEN, SIGNATURE = "hf_hush", "sig=hush%2F%3D"  # also in web.py, since this file runs by itself
routes, uploads = web.RouteTableDef(), {}


def send(path):
    if not path.is_file():
        raise web.HTTPNotFound(headers={"X-Error-Code": "EntryNotFound"})
    return web.FileResponse(path)


@routes.get("/files/{path:.+}")
async def public(request):
    return send(ROOT / request.match_info["path"])


@routes.get("/signed/{path:.+}")
async def signed(request):
    if request.raw_path.partition("?")[2] != SIGNATURE:
        raise web.HTTPForbidden(text=request.raw_path)
    return await public(request)


@routes.get("/private/{path:.+}")
async def private(request):
    if request.headers.get("Authorization") != "Basic bWU6aHVzaC8x":  # me:hush/1
        raise web.HTTPUnauthorized(text=str(request.headers))
    return await redirect_to_cdn(request.match_info["path"])


@routes.get("/loop/{path:.+}")
async def loop(request):
    raise web.HTTPFound(request.raw_path)


@routes.get("/datasets/{owner}/{name}/resolve/{revision}/{path:.+}")
async def resolve(request):
    """Like the Hub, it sends small files to another path of its own, and large ones to a signed URL elsewhere."""
    owner, name, revision, path = (request.match_info[key] for key in ("owner", "name", "revision", "path"))
    authorized = name != "private" or request.headers.get("Authorization") == f"Bearer {TOKEN}"
    if not (ROOT / owner / name).is_dir() or not authorized:
        raise web.HTTPUnauthorized(headers={"X-Error-Code": "RepoNotFound"})
    if not (ROOT / owner / name / revision).is_dir():
        raise web.HTTPNotFound(headers={"X-Error-Code": "RevisionNotFound"})
    send(ROOT / owner / name / revision / path)
    if path.endswith((".json", ".md")):
        raise web.HTTPTemporaryRedirect(f"/files/{quote(f'{owner}/{name}/{revision}/{path}')}")
    return await redirect_to_cdn(f"{owner}/{name}/{revision}/{path}")


async def redirect_to_cdn(path):
    return web.Response(
        status=302, headers={"Location": f"{(ROOT / 'cdn').read_text()}/signed/{quote(path)}?{SIGNATURE}"}
    )


def bucket(request):
    if not (folder := ROOT / request.match_info["bucket"]).is_dir():
        raise web.HTTPNotFound
    return folder


def described(folder, key):
    send(folder / key)
    return {"kind": "storage#object", "bucket": folder.name, "name": key, "size": str((folder / key).stat().st_size)}


@routes.get("/storage/v1/b/{bucket}/o")
async def list_objects(request):
    folder, prefix, delimiter = bucket(request), request.query.get("prefix", ""), request.query.get("delimiter")
    keys = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    keys = [key for key in keys if key.startswith(prefix)]
    deeper = {key for key in keys if delimiter and delimiter in key[len(prefix) :]}
    prefixes = sorted({key[: key.index(delimiter, len(prefix)) + 1] for key in deeper})
    items = [described(folder, key) for key in keys if key not in deeper]
    return web.json_response({"kind": "storage#objects", "items": items, "prefixes": prefixes})


@routes.get("/storage/v1/b/{bucket}/o/{key}")
async def get_object(request):
    return web.json_response(described(bucket(request), request.match_info["key"]))


@routes.get("/download/storage/v1/b/{bucket}/o/{key}")
async def download_object(request):
    return send(bucket(request) / request.match_info["key"])


@routes.delete("/storage/v1/b/{bucket}/o/{key}")
async def delete_object(request):
    send(path := bucket(request) / request.match_info["key"])
    path.unlink()
    return web.Response(status=204)


@routes.post("/upload/storage/v1/b/{bucket}/o")
async def upload_object(request):
    if request.query["uploadType"] == "resumable":
        uploads[key := (await request.json())["name"]] = b""
        return web.Response(headers={"Location": str(request.url.with_query(uploadType="part", name=key))})
    if request.query["uploadType"] == "part":
        data = uploads[key] = uploads[key := request.query["name"]] + await request.read()
        if len(data) < int(request.headers["Content-Range"].partition("/")[2]):
            return web.Response(status=308, headers={"Range": f"bytes=0-{len(data) - 1}"})
    else:
        boundary = request.headers["Content-Type"].split('"')[1]
        parts = (await request.read()).split(f"\n--{boundary}".encode())[:2]
        metadata, data = (part.partition(b"\n\n")[2] for part in parts)
        key = json.loads(metadata)["name"]
    path = bucket(request) / key
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return web.json_response(described(bucket(request), key))


async def main():
    application = web.Application(client_max_size=1 << 28)
    application.add_routes(routes)
    await (runner := web.AppRunner(application, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
