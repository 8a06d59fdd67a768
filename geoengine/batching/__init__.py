"""Many jobs, and studies larger than memory: study files, workers, the job cache and partitions."""
