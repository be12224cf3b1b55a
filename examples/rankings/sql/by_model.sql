select model, avg(price / quantity) as price_each, rank() over (order by avg(price / quantity)) as place
from products
group by model
