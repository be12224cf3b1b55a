select distinct
    store_name as store,
    countrycode as country,
    brand,
    model,
    price,
    coalesce(quantity, 25) as quantity,
    case when "date" < date '2100-01-01' then "date" end as seen_on
from prices
where currency = 'EUR'
