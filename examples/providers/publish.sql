select * from count_providers_by_state
