#!/usr/bin/env bash
# Three syncs of a shop. DATABASE_URL is an empty database with wal_level=logical and wal2json.
set -euo pipefail
cd "$(dirname "$0")"
export TAP_POSTGRES_SQLALCHEMY_URL=$DATABASE_URL TAP_POSTGRES_LOGLEVEL=error

sql() { psql "$DATABASE_URL" -Xq -v ON_ERROR_STOP=1 "$@"; }
tap=(tap-postgres --config tap.json --config ENV)
sync() { target-validated --config load.yml -- "${tap[@]}" --catalog catalog.json > /dev/null; }

echo "== The first copy"
sql -f shop.sql > /dev/null
"${tap[@]}" --discover | python3 log_based.py > catalog.json
sync

echo "== An update, a delete and a bad order. The customers are published, and the orders are held"
sql -c "update shop.orders set status = 'shipped' where id = 1; delete from shop.orders where id = 2;
        insert into shop.orders values (101, 1, 0, 'open'); update shop.customers set name = 'Ann' where id = 1"
sync || test $? = 1

echo "== The order is corrected in the shop"
sql -c "update shop.orders set quantity = 4 where id = 101"
sync

sql -c "select id, quantity, status, length(notes) as notes, _sdc_deleted_at is not null as is_deleted
        from warehouse.orders where id in (1, 2, 101) order by id"
