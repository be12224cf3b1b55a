select brand, model, store_name, countrycode,
    rank() over (order by by_brand.place + by_model.place + by_shop.place + by_country.place) as place
from (select distinct brand, model, store_name, countrycode from products) as offers
join by_brand using (brand)
join by_model using (model)
join by_shop using (store_name)
join by_country using (countrycode)
order by place, brand, model, store_name, countrycode
