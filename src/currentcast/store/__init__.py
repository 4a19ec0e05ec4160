"""Write-once Zarr partitions under a JSON manifest."""
