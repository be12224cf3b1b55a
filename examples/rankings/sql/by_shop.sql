select store_name, avg(price / quantity) as price_each, rank() over (order by avg(price / quantity)) as place
from products
group by store_name
