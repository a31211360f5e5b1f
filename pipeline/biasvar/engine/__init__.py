"""The sweep: fitting and measuring replicates, the size of that work, and the order of merging."""
