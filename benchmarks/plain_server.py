"""What people usually write, toxic-bert behind FastAPI, a request at a time: python benchmarks/plain_server.py PORT"""

import sys

import uvicorn
from fastapi import FastAPI
from transformers import pipeline

from tonedown.runtime.hub import locate

app = FastAPI()
classify = pipeline("text-classification", str(locate("unitary/toxic-bert")), device="cpu")


@app.post("/v1/score")
async def score(body: dict[str, str]) -> dict[str, float]:
    return {each["label"]: each["score"] for each in classify(body["text"], top_k=None, truncation=True)}


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
