# Run a study on a SLURM cluster, from a login node, with the jobqueue extra installed:
#   biasvar run study.toml --dask-config workflows/slurm.yaml --wait 3600
biasvar:
  cluster:
    class: dask_jobqueue.SLURMCluster
    workers: 64
    arguments:
      # One single-threaded worker per core; 64 workers are 8 such jobs.
      cores: 8
      processes: 8
      memory: 16GB
      walltime: "01:00:00"
      # queue: batch
      # account: my-project
      # interface: ib0
