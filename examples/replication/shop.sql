create schema shop;
create table shop.customers (id int primary key, name text, email text, password_hash text);
create table shop.orders (id int primary key, customer_id int, quantity int, status text, notes text);

insert into shop.customers select n, 'Customer ' || n, n || '@example.com', md5(n::text) from generate_series(1, 20) n;
insert into shop.orders select n, 1 + n % 20, 1 + n % 3, 'open', null from generate_series(1, 100) n;
-- Postgres keeps a value this long apart, and leaves it out of the log when other columns change.
update shop.orders set notes = (select string_agg(md5(n::text), '') from generate_series(1, 500) n) where id = 1;

select from pg_create_logical_replication_slot('tappostgres', 'wal2json');
