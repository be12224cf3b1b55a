select states.name as state_name, count(distinct providers.npi) as count_providers
from {{ source('loaded', 'npi_small') }} as providers
inner join {{ source('loaded', 'state_abbreviations') }} as states on states.abbreviation = providers.state
group by states.name
