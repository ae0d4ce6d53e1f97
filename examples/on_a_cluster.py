"""Train from a file on Dask workers. Here they are local; any `Client` serves in the same way."""

from importlib.resources import files

from distributed import Client, LocalCluster

from rarewood import ROSEFWClassifier

if __name__ == "__main__":
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(2, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        model = ROSEFWClassifier(scheduler=client, work_dir=".", random_state=0)
        model.fit(str(files("rarewood") / "examples" / "yeast.csv"), "site")
    print(f"Expected TPR x TNR: {model.validation_['tpr_tnr']:.2f}")
