with by_brand as (
    select brand, round(avg(price * 100 / quantity), 2) as cents_each, count(*) as offers
    from clean_prices
    group by brand
)
select brand, cents_each, offers, absorption_rate, comfort
from by_brand
join ratings using (brand)
