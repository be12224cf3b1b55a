#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
rm -rf lake runs rejects.xlsx

python workbooks.py send
validated load 'week-*.xlsx' --config load.yml
validated rejects "$(dirname runs/*/rejected.singer)" rejects.xlsx
python workbooks.py correct
validated load --replay rejects.xlsx --config load.yml
cat lake/deliveries.csv
