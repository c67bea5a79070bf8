# The sandbox's ID and the exported path.
terraform import sandbox_export.results sbx-7f3a9c21d04e58b6:/workspace/results

# For a path that is exported twice, the export's own ID.
terraform import sandbox_export.results sbx-7f3a9c21d04e58b6:exp-0c51e7a2b9d3f468
