{path: parts*.csv, name: parts, key_properties: [id], incremental: true}
