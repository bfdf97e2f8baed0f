"""A peer behind the thinnest command and server that take our arguments: python benchmarks/peer_tool.py FOLDER VERB"""

import argparse
import csv
import json
import sys
from pathlib import Path
from typing import Any

import peers


def serve(verb: str, peer: peers.Peer, port: int) -> None:
    import uvicorn
    from fastapi import FastAPI

    app = FastAPI()

    @app.post(f"/v1/{verb}")
    async def answer(body: dict[str, Any]) -> list[Any]:
        texts = body.get("text") or body["prompt"]
        return peer([texts] if isinstance(texts, str) else texts)

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error")


def convert_table(peer: peers.Peer, source: Path, out: Path) -> None:
    with source.open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    with out.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "result"), *zip(texts, peer(texts), strict=True)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("verb", choices=peers.MODELS)
    parser.add_argument("text", nargs="?")
    parser.add_argument("-i", type=Path)
    parser.add_argument("-o", type=Path)
    parser.add_argument("--port", type=int)
    parser.add_argument("--convert", action="store_true")
    args = parser.parse_args()
    if args.convert:
        peers.convert(args.verb, args.folder)
    elif args.port:
        serve(args.verb, peers.load(args.verb, args.folder), args.port)
    elif args.i:
        convert_table(peers.load(args.verb, args.folder), args.i, args.o)
    else:
        lines = [args.text] if args.text else sys.stdin.read().splitlines()
        print(*map(json.dumps, peers.load(args.verb, args.folder)(lines)), sep="\n")
