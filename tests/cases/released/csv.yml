destination_path: lake
