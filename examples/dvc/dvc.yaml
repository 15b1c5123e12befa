stages:
  sync:
    cmd: highwater sync --config highwater.json --to parquet:data
    deps:
      - highwater.json
    # DVC cannot see the API change, so the stage always runs. A sync that finds nothing changes no byte.
    always_changed: true
    outs:
      # The Parquet files, each with its stream's state, and state.json. Without `persist`, DVC would empty the
      # folder before each run, and every sync would start from nothing.
      - data:
          persist: true
