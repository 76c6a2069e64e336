"""A real Dask scheduler and worker processes, on loopback."""


def local_cluster(workers=2, **options):
    from distributed import LocalCluster  # the extra `dask`, and slow to import

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
        **options,
    )
