"""A self-verifying program, as docs/manifests.md specifies. TOY_FAULT injects a fault in `new`."""

import hashlib
import json
import os
import sys
import time
from pathlib import Path


def hash_file(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


variant, _, data, *rest = sys.argv[1:]
if rest == ["--prepare"]:
    if not Path(data).exists():
        print(f"no data at {data}", file=sys.stderr)
        sys.exit(2)
    print(json.dumps({"data": data}))
    sys.exit()

started = time.monotonic()
fault = os.environ.get("TOY_FAULT") if variant == "new" else None
program = Path(os.environ["CUDA_CACHE_PATH"], "0/program")
if not program.exists():
    program.parent.mkdir(parents=True)
    program.write_text(variant)
    (program.parent.parent / "index").write_text(str(started))
result = {"answer": 43 if fault == "wrong" else 42, "note": Path("src/note.txt").read_text()[:4]}
measurement = {
    "seal_sha256": hash_file(os.environ["PAIRBENCH_SEAL"]),
    "inputs": {"data": hash_file(data)},
    "kernels": {},
    "phases": {},
    "launches": {"k": {"launches": 3 if fault == "rule" else 2, "rows": 0}},
    "counters": {
        "threads": int(os.environ["OMP_NUM_THREADS"]),
        "cache_disabled": int("CUDA_CACHE_DISABLE" in os.environ),
        "repairs": int(fault == "counter"),
    },
    "api_seconds": time.monotonic() - started,
}
if fault == "crash":
    sys.exit("the toy broke")
if fault in ("source", "input"):
    Path("src/note.txt" if fault == "source" else data).write_text("edited")
if fault != "silent":
    Path(os.environ["PAIRBENCH_RESULT"]).write_text(json.dumps(result))
    Path(os.environ["PAIRBENCH_MEASUREMENT"]).write_text(json.dumps(measurement))
