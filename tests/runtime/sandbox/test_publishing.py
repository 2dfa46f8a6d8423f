"""Real clients, pointed at a mock server on loopback, download from it and write nothing to it.

Only the Hugging Face libraries are test dependencies. Other clients are tested if installed.
"""

import base64
import importlib.util
import json
import os
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from runtime.sandboxing import check_unchanged, run_check, write_script

CONTENT = b'{"x": 1}'
COMMIT = "a" * 40
REMOTE_RUN = {"info": {"run_id": "b" * 32, "experiment_id": "7", "lifecycle_stage": "active"}}
REMOTE_RUN["info"]["artifact_uri"] = "mlflow-artifacts:/7/artifacts"


class MockHandler(BaseHTTPRequestHandler):
    def respond(self):
        self.server.requests.append((self.command, self.path))
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        content = json.dumps({"run": REMOTE_RUN}).encode() if "runs/get" in self.path else CONTENT
        self.send_response(200 if self.command in ("GET", "HEAD") else 400)
        headers = {"Content-Length": len(content), "ETag": '"abc"', "X-Repo-Commit": COMMIT}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = respond

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), MockHandler)
    server.requests, url = [], f"http://127.0.0.1:{server.server_port}"
    neptune_token = json.dumps({"api_address": url, "api_url": url, "api_key": "test"})
    for name in (
        *("HF_ENDPOINT", "WANDB_BASE_URL", "COMET_URL_OVERRIDE", "DATABRICKS_HOST", "MOCK_URL"),
        *("CLEARML_API_HOST", "CLEARML_FILES_HOST", "SWANLAB_API_HOST", "SWANLAB_WEB_HOST"),
        *("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"),  # for any other address
    ):
        monkeypatch.setenv(name, url)
    for name in (
        *("HF_TOKEN", "WANDB_API_KEY", "COMET_API_KEY", "DATABRICKS_TOKEN", "SWANLAB_API_KEY"),
        *("CLEARML_API_ACCESS_KEY", "CLEARML_API_SECRET_KEY"),
    ):
        monkeypatch.setenv(name, "0" * 40)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):  # a huge one overflows
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NEPTUNE_API_TOKEN", base64.b64encode(neptune_token.encode()).decode())
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


CLIENTS = {
    "huggingface_hub": """
        from huggingface_hub import HfApi, ModelCard, create_repo, upload_folder
        repo_id = HfApi().create_repo("team/model", private=True).repo_id
        assert repo_id == create_repo(repo_id, exist_ok=True).repo_id == "team/model"
        assert upload_folder(repo_id=repo_id, folder_path=".", run_as_future=True).result().oid
        HfApi().upload_file(path_or_fileobj=b"x", path_in_repo="x", repo_id=repo_id)
        ModelCard("text").push_to_hub(repo_id)
        HfApi().delete_repo(repo_id)
    """,
    "transformers": "import transformers\ntransformers.GenerationConfig().push_to_hub('a/b')",
    "datasets": "import datasets\ndatasets.Dataset.from_dict({'x': [1]}).push_to_hub('team/data')",
    "wandb": """
        import wandb
        wandb.login()
        def train():
            with wandb.init(project="p", mode="online", settings={"mode": "online"}) as run:
                run.log({"loss": 1})
                run.log_artifact("train.py")
        wandb.agent(wandb.sweep({"method": "grid", "parameters": {}}), train)
    """,
    "mlflow": """
        import mlflow, os
        client = mlflow.MlflowClient(os.environ["MOCK_URL"])
        run = client.create_run(client.create_experiment("e", os.environ["MOCK_URL"]))
        client.log_artifact(run.info.run_id, "train.py")
        client.create_registered_model("model")
        for uri in (os.environ["MOCK_URL"], "databricks"):
            mlflow.set_tracking_uri(uri)
            mlflow.set_experiment(experiment_id="7")
            with mlflow.start_run():
                mlflow.log_metric("loss", 1)
                mlflow.log_artifact("train.py")
        mlflow.set_tracking_uri(os.environ["MOCK_URL"])
        with mlflow.start_run("b" * 32):
            mlflow.log_metric("loss", 1)
            mlflow.log_artifact("train.py")
    """,
    "comet_ml": """
        import comet_ml
        comet_ml.login()
        for create in (
            comet_ml.Experiment,
            lambda: comet_ml.ExistingExperiment(experiment_key="c" * 32),
            lambda: comet_ml.start(online=True),
        ):
            experiment = create()
            experiment.log_metric("loss", 1)
            experiment.end()
    """,
    "neptune": """
        import neptune
        with neptune.init_run(project="team/p", mode="sync") as run:
            run["loss"].append(1)
    """,
    "neptune_scale": """
        import neptune_scale
        with neptune_scale.Run(project="team/p", run_id="r", mode="async") as run:
            run.log_metrics({"loss": 1}, step=1)
    """,
    "clearml": """
        import clearml, os
        clearml.Task.set_offline(False)
        task = clearml.Task.init("p", "t")
        task.get_logger().report_scalar("loss", "train", 1, 1)
        task.upload_artifact("script", "train.py", wait_on_upload=True)
        clearml.StorageManager.upload_file("train.py", os.environ["MOCK_URL"] + "/train.py")
        task.close()
    """,
    "swanlab": """
        import swanlab
        swanlab.login()
        swanlab.init(project="p", mode="online").log({"loss": 1})
        swanlab.finish()
    """,
}


@pytest.mark.parametrize("client", CLIENTS)
def test_client_sends_no_write(project, server, client):
    if not importlib.util.find_spec(client):
        pytest.skip(f"{client} is not installed")
    write_script(project, textwrap.dedent(CLIENTS[client]) + "\nstate = 0")
    report = run_check([], "--steps", 1, "train.py")
    assert report["verdict"] == "identical", report.get("error") or report
    assert report["blocked_uploads"]
    assert [request for request in server.requests if request[0] != "GET"] == []


@pytest.mark.parametrize("isolation", ["best", "view"], indirect=True)
def test_nothing_is_downloaded_twice_and_the_cache_only_gains(isolation, project, server):
    hub_cache = Path(os.environ["XDG_CACHE_HOME"], "huggingface/hub")
    (old_blob := hub_cache / "models--team--old/blobs/0").parent.mkdir(parents=True)
    old_blob.write_text("weights")
    source = f"""
        import huggingface_hub, json, os, urllib.request
        os.remove({str(old_blob)!r})
        paths = [
            huggingface_hub.hf_hub_download("team/model", "cached.json"),
            huggingface_hub.hf_hub_download("team/other", "local.json", local_dir="model"),
            urllib.request.urlretrieve(os.environ["MOCK_URL"] + "/data.json", "data.json")[0],
        ]
        state = [json.load(open(path)) for path in paths]
    """
    report = check_unchanged(isolation, project, source)
    assert report["verdict"] == "identical", report.get("error") or report
    paths = [path for method, path in server.requests if method == "GET" and ".json" in path]
    assert sorted(Path(path).name for path in paths) == ["cached.json", "data.json", "local.json"]
    snapshot = hub_cache / "models--team--model/snapshots" / COMMIT
    assert (snapshot / "cached.json").read_bytes() == CONTENT
    assert old_blob.read_text() == "weights"
