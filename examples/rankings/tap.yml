incremental: true
