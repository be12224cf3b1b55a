-- Everyday SQL, a query or an expression over the table t on each line. Spark must give DuckDB's answer.
i + 1, i - n, -i, i * d, d + f, i % 3, d % 0.7, mod(i, -3), i // 2, d // 2, i / 2, d / 4, f / 3
abs(i), abs(d), sign(d), sign(f), pow(i, 2), sqrt(abs(d)), ln(abs(f) + 1), log(100), log10(1000), log2(8), exp(1), i & 6
round(d), round(d, 1), round(d, 5), round(d, -1), round(f), round(f, 2), round(i, -1), round(d, n::integer)
floor(d), ceil(d), trunc(d), trunc(d, 1), floor(f), ceil(f), trunc(f), trunc(f, 1), floor(i), ceiling(i), isnan(f), isfinite(f)
round(d / 3, 2), floor(d / 3), ceil(i / 2), trunc(d / -7, 2), round(i / 2), round(d / 0.004, -2), d - d / 3
greatest(i, n), least(d, n, 1.5), greatest(s, 'b'), nullif(i, 7), ifnull(d, 0), coalesce(i, d, f), if(b, i, d)
d::integer, f::bigint, d::decimal(12, 1), f::decimal(18, 2), f::decimal(38, 20), i::double, b::integer, i::boolean, d::numeric
i::text, d::text, f::text, b::text, day::text, ts::text, ts::timestamptz::text, (i / 3)::text, (d * 0.001)::text
(f * 1e7)::text, (f / 1e4)::text, (f * 1e15)::text, (f / 1e20)::text, 12345678::double::text, 'nan'::double::text, '-inf'::double::text
try_cast(num as integer), try_cast(num as bigint), try_cast(num as decimal(9, 2))
try_cast(num as double), try_cast(s as integer), try_cast(s as double)
try_cast(num as boolean), try_cast(s as boolean), 'yes'::boolean, 'F'::boolean
try_cast(moment as date), try_cast(i::text as date)
try_cast(moment as timestamp)
try_cast(moment as timestamptz)
ts::date, day::timestamp, day::timestamptz, date '2024-02-29', timestamp '2024-02-29 10:00:00', null::integer
length(s), strlen(s), lower(s), upper(s), trim(s), ltrim(s), rtrim(s), trim(s, 'a '), ltrim(s, 'A'), rtrim(s, 'nc')
substr(s, 2), substr(s, 0), substr(s, -2), substr(s, -20), substr(s, i), substring(s from 2 for 3), substr(s, 0, 3)
substr(s, i, n), substr(s, n, i), substr(s, -20, 18), substr(s, 3, -2)
left(s, 2), left(s, -2), right(s, 2), right(s, -2), left(s, i), right(s, i), right(s, 0)
lpad(s, 8, '*-'), rpad(s, 2, '*'), lpad(i::text, 5, '0'), repeat(s, n), replace(s, 'a', ''), replace(s, '', 'x'), translate(s, 'an', 'X')
s || 'x', s || i, d || '', f || '', day || '', concat(s, i, d, f, b, day), concat(null, null), concat_ws('-', s, i, null), concat_ws(s, 'a', 'b')
contains(s, 'a'), contains(s, ''), starts_with(s, 'A'), ends_with(s, 'n'), strpos(s, 'n'), position('' in s), instr(s, 'é')
split_part(s, ',', 1), split_part(s, ',', 2), split_part(s, ',', -1), split_part(s, ',', i), split_part(s, '', 2), split_part(s, '.', 1)
string_split(s, ','), string_split(s, '.'), string_split(s, ''), string_split(s, ',')[2], len(string_split(s, ', '))
md5(s), sha256(s), chr(10), chr(8364), s.upper(), 'it''s \n', '%{0}<<x>>'
s like 'A%', s like '%\%', s like '_n_', s not like '%a%', s ilike 'a%', s not ilike '%É%', s like '%!%%' escape '!', s like s
s = 'Ann', s < 'a', s between 'A' and 'b', s in ('Ann', null), s not in ('Ann', 'x'), s is distinct from 'Ann', s is null
regexp_matches(s, '^[A-Z]'), regexp_matches(s, 'n$'), regexp_matches(s, 'ANN', 'i'), regexp_matches(s, '(?i)É'), s ~ 'A.*', s similar to '.*'
regexp_matches(s, '\bn'), regexp_matches(s, 'caf\b'), regexp_matches(s, '[[:alpha:]&&]+\s'), regexp_matches(s, '\pL{3}'), regexp_matches(s, '[^\w\s[]'), s !~ '\d+'
regexp_replace(s, '(\w)(\w)', '\2\1'), regexp_replace(s, '(\w)(\w)', '\2$\0', 'g'), regexp_replace(s, 'n', '_'), regexp_replace(s, '^.', '\\')
regexp_replace(s, '\s+', ' ', 'g'), regexp_replace(s, '^\s*|\s*$', '', 'g'), regexp_replace(s, 'x*', '-'), regexp_replace(s, '(x)?A', '[\1]', 'gi')
regexp_extract(s, '\w+'), regexp_extract(s, '(\w)(\d)?', 2), regexp_extract(s, '(?P<x>z)', 1), regexp_extract_all(s, '[a-z]+'), regexp_split_to_array(s, '[, ]+')
year(day), quarter(day), month(ts), day(ts), hour(ts), minute(ts), second(ts), hour(day), dayofyear(day), week(day), isoyear(day)
dayofweek(day), isodow(day), weekday(day), extract(dow from ts), extract(year from day), date_part('months', ts), epoch(ts), epoch(day), epoch_ms(ts)
date_trunc('month', day), date_trunc('week', ts), date_trunc('quarter', ts), date_trunc('hour', ts), date_trunc('year', ts::timestamptz)
date_diff('day', day, ts), date_diff('month', day, ts), date_diff('year', ts, day), date_diff('quarter', day, ts), date_diff('hour', day, ts), datediff('second', ts, day)
day + 1, day - n::integer, day - date '2024-01-01', day + interval 1 month, ts - interval '36 hours', day + interval (n) day, ts + interval '1 year', day + n * interval 1 week
ts - day::timestamp > interval 1 day, epoch(ts - timestamp '2024-01-01'), date_add(day, interval 90 minute), ts + interval 1.5 second
day > '2024-01-01', ts >= '2024-01-01 10:00:00', ts < '2024-01-02', day = ts, day between '2023-01-01' and '2024-01-31', coalesce(day, '2000-01-01'), day < current_date, ts < now()
last_day(day), monthname(day), dayname(ts), make_date(2024, 2, 29), to_timestamp(i), epoch_ms(i)
strftime(ts, '%Y-%m-%dT%H:%M:%S.%f'), strftime(day, '%d/%m/%y o''clock %%'), strftime(day, '%a %-d %B, %j'), strftime(ts, '%I %p')
strptime('1/2/2024', '%d/%m/%Y'), strptime('20240131', '%Y%m%d'), try_strptime(moment, '%Y-%m-%d'), try_strptime('3 jan 2024 1:05 pm', '%d %b %Y %I:%M %p')
case when i > 0 then 'up' when i < 0 then 'down' end, case n when 1 then d else 0.125 end, b and i > 0, b or null, not b, b is true, b is not false
i = '7', d > '1.255', i = f, d = f, b = 'true', b = 1, i in (7, 2.5), num = '1'
[i, n], [d, 0.125], [i, n][1], [i, n][-1], [i, n][0], [i, n][5], len([i, null]), list_contains([i, null], 7), list_sort([n, i, null])
list_transform([i, n], lambda x: x / 2), list_filter([i, n], lambda x: x > 0), [i] || [n], array_to_string([s, null, 'x'], '-'), i in [7, 1]
{'a': i, 'b': s}, {'a': d}.a
j ->> 'a', j ->> '$.b.c', j ->> '$.l[1]', j ->> 'none', (j ->> 'a')::decimal(30, 20)
select count(*), count(i), count(distinct b), sum(i), sum(d), sum(f), sum(distinct n), min(s), max(s), min(day), max(ts), max(b) from t
select avg(i), avg(d), avg(f), avg(distinct n), avg(d / 3), sum(f / 3), median(i), median(d), median(f), quantile_cont(d, 0.3) from t
select stddev(d), stddev_pop(i), variance(f), var_pop(d), covar_pop(i, f), bool_and(b), bool_or(b), count_if(b), sum(b) from t
select count(*), sum(i), avg(d), max(s), median(d), stddev(d), count_if(b), bool_and(b), list(i order by i), string_agg(s order by s) from t where false
select id, stddev(d), var_pop(d), covar_samp(i, f), any_value(s) from t group by id
select count(*) filter (where b), sum(d) filter (where i > 0), sum(1 / i) filter (where i <> 0), list(i order by id) filter (where b), arg_max(s, id) filter (where b) from t
select arg_max(s, id), arg_min(i, -id), first(s order by id desc), last(i order by id), any_value(i order by id desc), list(i order by b desc, id) from t
select string_agg(s, '|' order by s desc), string_agg(distinct n, ',' order by n), string_agg(f order by id), list(distinct b order by b nulls first) from t
select id, row_number() over (order by i, id), rank() over (order by n desc), dense_rank() over (order by b nulls first), percent_rank() over (order by n), cume_dist() over (order by n), ntile(3) over (order by id) from t
select id, lag(i) over w, lead(d, 2, 0.125) over w, lag(i ignore nulls) over w, first_value(s) over w, last_value(i ignore nulls) over w, nth_value(i, 2) over w from t window w as (order by id)
select id, sum(d) over (order by n), avg(d) over (partition by b), count(*) over (), sum(i) over (order by id rows between 1 preceding and 1 following), sum(i) filter (where b) over (order by id), max(i) over (order by n range 1 preceding) from t
select id, list(i) over (order by id), string_agg(s, '-') over (order by id rows 1 preceding), count(*) over (order by day range between interval 30 day preceding and current row), median(d) over (partition by b) from t
select id, i from t order by i, id limit 3
select id, i from t order by i desc, id limit 3 offset 1
select s from t order by s limit 4
select b, n from t order by all desc limit 3
select id, -id as i from t order by i limit 2
select id, -id as i from t order by i + 0, id limit 2
select n, sum(i) as i from t group by n having sum(i) > 0 order by sum(i) desc limit 2
select n, sum(i) as total from t group by 1 having total > 0
select n % 2 as n, count(*) from t group by n
select year(day) as y, count(*) from t group by year(day) order by year(day) limit 2
select upper(s) as u, round(d / 3, 1) as r, count(*) from t group by u, r
select b, n > 1 as big, sum(d) from t group by all
select b, n, sum(i), grouping(b) from t group by rollup (b, n)
select distinct b, n from t
select distinct year(day) from t order by year(day) limit 1
select distinct on (b) b, id from t order by b, id desc
select id, b from t qualify row_number() over (partition by b order by id) = 1
select id, rank() over (order by id desc) as place from t qualify place <= 2 order by id
select ID, i + 1, d * 2 as twice, twice + 1 as more, count(*) over () from t
select * exclude (j, s) replace (i + 1 as i) from t
select * from (select id, n from t) as a join (select i, n from t) as b using (n)
select * from (select id, n from t) as a full join (select n + 1 as n, s from t) as b using (n)
select a.id, b.id from t as a left join t as b on a.n = b.id and b.b
select id from t semi join (select n as id from t) as u using (id)
select id from t anti join (select n from t) as u on id = u.n
select a.id, b.id as other from t as a, t as b where a.id = b.id + 1
select n from t union select id from t
select n from t except all select id from t
select n from t intersect select id from t
select d from t union all select f from t union all select i from t
select day from t union select ts from t
select id from t where n in (select id from t) and exists (select 1 from t as u where u.id = t.id + 1)
select id from t where id not in (select n from t)
select id from t where id not in (select n from t where n is not null)
select id, id in (select n from t), n not in (select id from t), n in (select id from t where false) from t
select id, (select max(id) from t as u where u.n = t.n), (select count(*) from t as u where u.id < t.id) from t
with u(a, b) as (select id, d from t), v as (from u where a > 2) select sum(b) from v
with recursive r as (select 1 as n union all select n + 1 from r where n < 4) select * from r
select * from (values (1, 'a', 1.5), (2, null, 2.25)) as v(a, b, c)
select id, unnest([i, n]) as item from t
select id, word from t, unnest(string_split(s, ',')) as words(word)
select * from range(1, 7, 2)
pivot (select b, n, d from t) on n using sum(d), count(*)
from (select b, n, d from t) pivot (round(avg(d), 2) for n in (1, 2))
select n, sum(i) as i from t group by n having i > 0
select n, -sum(i) as i from t group by n having sum(i) > 0
select n % 2 as n, count(*) from t group by n having n > 1
select n % 2 as n, count(*) from t group by 1
select id, -id as n from t qualify n < 0 or row_number() over (order by n, id) = 1
select id, -id as i, i + 1 as next, row_number() over (order by i, id) as place from t
select distinct on (1) -n as n, id from t order by n, 2 desc limit 2
select distinct b from t qualify row_number() over (order by id) < 4 order by b limit 1
select n from t group by n order by count(*) desc, max(id) limit 1
select id from t qualify row_number() over (order by id) < 4 order by i limit 1
(select id from t order by i limit 1) union all (select n from t order by 1 desc limit 2) order by 1 desc limit 2
select corr(i, d), corr(id, 1), avg(id * 4000000000000000000::hugeint), sum(1e-9 * f), round(avg(d), 2), avg(n)::integer from t
select id, corr(i, d) from t group by id
select count(*) as c from t having count(*) > 1
select id from t where not (n in (select id from t where id > 1)) or i > (select avg(i) from t)
list_append([i], n), list_has_any([i, null], [7, n]), list_min([i, n]), list_max([s, null]), ascii(s), list_contains([s], 'Ann')
s ilike '%ß%', s ilike '%i%', s ilike '%σ%', lower(s) = lower(upper(s)), lpad(s, i::integer, 'x'), rpad(s, n::integer, 'é'), repeat(s, i), trim(s, ''), translate(s, 'nn', 'xy')
f::decimal(9, 0), d::smallint, (d * 100)::bigint, d::decimal(9, 2)::text, 0.5::text, 100::decimal(9, 3)::text, (d - d)::text, 1e-7::decimal(12, 9)::text, f::float::double
f % 2, -f % 0.3, i % -2, i // -2, f // 2, greatest(f, 'nan'::double), 2147483647 + i, 1.10 * 3, 0.1 + 0.2, 1e3 + d
round(f, -2), round(f * 100) / 100, round(0.285::double, 2), round(i, 1), round(-0.4), round(1e300, 2), floor(1e300), round(f / 7, 17)
date_diff('minute', ts, timestamp '1970-01-01'), epoch(ts)::bigint, date_trunc('day', ts) = day, strftime(ts::timestamptz, '%H'), year(ts + interval '-13 months'), greatest(day, ts)
try_strptime(moment, '%Y-%m-%d %H:%M'), try_strptime(moment, '%Y/%m/%d'), try_strptime('24-1-2', '%Y-%m-%d'), try_strptime('2024-01-02  03', '%Y-%m-%d %H'), try_strptime('March 1, 2024', '%b %d, %Y'), try_strptime('Mar 1, 2024', '%B %d, %Y')
try_cast(' true' as boolean), try_cast('1.5' as integer), try_cast('.5' as decimal(3, 0)), try_cast('' as integer), try_cast('+5' as tinyint), try_cast('300' as tinyint), try_cast('1,000' as double), try_cast('1e400' as double), try_cast('31/01/2024' as date), try_cast(i * 100 as tinyint), try_cast(d as decimal(2, 1))
round(round(round(d / 3, 2) / 0.7, 2) / 2, 2), round(round(round(f / 3, 2) / 0.7, 2) / 2, 2), round(case when i <> 0 then d / i end, 2), d / 0.5 = 2.51
substr(substr(substr(upper(trim(s)), 2, 9), -7, 6), n, 3), try_cast(split_part(round(f / 3, 2)::text, '.', 1) as integer)
select round(round(d / 3, 2) / 2, 1), count(*) from t group by round(round(d / 3, 2) / 2, 1)
