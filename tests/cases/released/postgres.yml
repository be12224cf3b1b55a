postgres_url: ${DATABASE_URL}
