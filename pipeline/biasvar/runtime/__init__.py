"""Running a plan: tasks, the loop that feeds them to this process or to Dask, and clusters."""
