"""Usage: pyairbyte_sync.py EXECUTABLE CONFIG. Syncs into a cache in the current folder, and writes result.json."""

import json
import sys
from pathlib import Path

import airbyte

executable, config = sys.argv[1:]
source = airbyte.get_source("source-highwater", local_executable=Path(executable), config=json.loads(config))
source.check()
source.select_all_streams()
result = source.read(airbyte.new_local_cache("highwater", cache_dir="cache"))
summary = {
    "processed": result.processed_records,
    "tables": {name: [dict(row) for row in result.cache[name]] for name in source.get_available_streams()},
}
Path("result.json").write_text(json.dumps(summary, default=str))
