# Run a study on a SLURM cluster, from a login node, with the jobqueue extra installed:
#   biasvar run study.toml --dask-config workflows/slurm.yaml
biasvar:
  # Jobs may wait in the queue for as long as it takes.
  wait: 0
  cluster:
    class: dask_jobqueue.SLURMCluster
    workers: 64
    arguments:
      # One single-threaded worker per core; 64 workers are 8 such jobs.
      cores: 8
      processes: 8
      memory: 16GB
      # Workers retire shortly before this limit, and new jobs take their place.
      walltime: "01:00:00"
      # queue: batch
      # account: my-project
      # interface: ib0
      # log_directory: logs
