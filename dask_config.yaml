# The defaults of `biasvar run` and `biasvar verify --full`.
# To change them for one run, put the keys to change in a file and pass --dask-config FILE.

biasvar:
  # Seconds to wait for a scheduler or for workers; 0 waits without limit. --wait overrides it.
  wait: 120
  # How long a task should last. Tasks grow beyond this when there are too many workers to feed.
  task-seconds: 1.0
  # The dashboard runs code for whoever reaches it, so it stays on loopback. Port 0 is any free port.
  dashboard-address: "127.0.0.1:0"
  cluster:
    # Any Dask cluster class. Another class does not inherit the arguments below.
    class: distributed.LocalCluster
    # null: all usable cores, or no cluster for a job shorter than its start. --workers overrides it.
    workers: null
    arguments:
      threads_per_worker: 1
      # On any other address the cluster uses TLS, unless you give a `protocol` or `security`.
      host: 127.0.0.1
      # Tasks are sized before they start, and Dask's even split of memory would kill a large one.
      memory_limit: 0
      silence_logs: 50
      preload: [biasvar.runtime.local_worker]

# Everything else is Dask's own configuration, for a cluster that biasvar starts or joins.
distributed:
  # Dask's monitors wake often, and take about 5% of the cores from the fits.
  admin:
    tick:
      interval: 500ms
    system-monitor:
      interval: 2s
      gil:
        enabled: false
  comm:
    timeouts:
      # A connection outlasts a break in the network of about this length.
      tcp: 120s
  scheduler:
    # biasvar sends a silent worker's tasks elsewhere. Dask would kill one that is only in a long call.
    worker-ttl: null
  worker:
    profile:
      enabled: false
  nanny:
    pre-spawn-environ:
      # Dask's default returns freed arrays to the system at once, and every batch pays to map them again.
      MALLOC_TRIM_THRESHOLD_: null
