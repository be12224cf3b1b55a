select sum(price) as total from parts
