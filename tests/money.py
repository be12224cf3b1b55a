"""Queries in which an engine would drop places, and the exact values of their last columns."""

SOURCE = "id,price,rate\n3,19.99,1.083456\n4,,1.083456\n"
QUERIES = {
    "select coalesce(price * rate * id, price, rate) as v from raw": ["1.083456", "64.97485632"],
    "select coalesce(price, 0.0625) as v from raw": ["0.0625", "19.99"],
    "select case when sum(price) > 10 then sum(price) * 0.975 else sum(price) end as v from raw": ["19.49025"],
    "select 1 as n, sum(price) as v from raw union all select 2, sum(price * rate) from raw": ["19.99", "21.65828544"],
    "select greatest(sum(price), coalesce(sum(price * rate), sum(price) * 0.5)) as v from raw": ["21.65828544"],
    "select sum(id * price * rate * rate) as v from raw": ["70.39739792904192"],
    "select price * (1 - 0.125) * (1 + rate) * rate as v from raw where id = 3": ["39.48357415597056000"],
    "select coalesce(s, r) as v from (select sum(price) as s, max(rate) as r from raw group by id) as t"
    " group by coalesce(s, r)": ["1.083456", "19.99"],
    "select sum(price) % 0.007 as v from raw": ["0.005"],
    "select coalesce(sum(price), cast(sum(price * rate) as decimal(38, 2))) as v from raw": ["19.99"],
    "select rate::decimal(38, 1) as r, r + 1 as v from raw": ["2.1", "2.1"],
    "select max(rate)::decimal(9, 2) + max(rate)::decimal(38, 0) as v from raw": ["2.08"],
    "select cast(sum(price * rate) as decimal(38, 1)) as v from raw": ["21.7"],
}
