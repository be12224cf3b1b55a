"""A hand-written load with the seven rules, on Polars and dataframely: polars_load.py URL FILE SHOPS"""

import sys

import adbc_driver_postgresql.dbapi as adbc
import dataframely as dy
import polars as pl

SHOPS = sys.argv[3].split(",")


class Products(dy.Schema):
    id = dy.Int64(primary_key=True)
    brand = dy.String()
    model = dy.String(regex=r"^(newborn|\d+months)$")
    price = dy.Float64(min=0.5, max=100)
    currency = dy.String(min_length=3, max_length=3)
    quantity = dy.Int64()
    date = dy.Date()
    countrycode = dy.String()
    store_name = dy.String(check=lambda name: name.is_in(SHOPS))


frame = Products.validate(pl.read_csv(sys.argv[2], try_parse_dates=True))
assert 3 <= frame["price"].mean() <= 15
with adbc.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
    cursor.execute("create schema bench")
    cursor.adbc_ingest("products", frame.to_arrow(), db_schema_name="bench")
    cursor.execute("alter table bench.products add primary key (id)")
    connection.commit()
