"""A server that, like Triton, takes only the inputs that it declares."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import feint
from feint import Endpoint, FeintError, ModelError

PATH = "/v2/models/spam"
ROWS = pd.DataFrame({"amount": [0.1, 2.7], "links": [3, 1]})
WHOLE = [{"name": "input__0", "datatype": "FP32", "shape": [-1, 2]}]
BY_COLUMN = [
    {"name": "amount", "datatype": "FP32", "shape": [-1]},
    {"name": "links", "datatype": "INT32", "shape": [-1, 1]},
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.reply(200 if self.server.declares and self.path == PATH else 404, {"inputs": self.server.inputs})

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"]
        kinds = [{"name": t["name"], "datatype": t["datatype"], "shape": [-1, *t["shape"][1:]]} for t in sent]
        if kinds != self.server.inputs:
            self.reply(400, {"error": "unexpected input"})
            return
        rows = np.column_stack([np.reshape(tensor["data"], tensor["shape"]) for tensor in sent])
        self.server.rows += rows.tolist()
        scores = rows.sum(axis=1).tolist()
        self.reply(200, {"outputs": [{"name": "y", "datatype": "FP64", "shape": [len(rows)], "data": scores}]})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *words):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("FEINT_TOKEN", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}{PATH}/infer"
        server.inputs, server.declares, server.asked, server.rows = WHOLE, True, [], []
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("inputs", "rows"), [(WHOLE, ROWS), (WHOLE, ROWS.to_numpy()), (BY_COLUMN, ROWS)])
def test_rows_are_sent_as_the_model_declares(server, inputs, rows):
    server.inputs = inputs
    Endpoint(server.url, batch=1)(rows)
    assert server.rows == ROWS.to_numpy(np.float32).tolist()
    assert server.asked == [PATH]


def test_the_option_stands_in_for_metadata(server, feint_command, tmp_path):
    server.declares = False
    with pytest.raises(ModelError, match="unexpected input"):
        Endpoint(server.url, tensor="input__0")(ROWS)
    ROWS.assign(y=[0, 1]).to_csv(tmp_path / "d.csv", index=False)
    options = ["--label", "y", "--threshold", 3.5, "--queries", 20, "--effort", "quick", "--tensor", "input__0"]
    outcome = feint_command(
        "audit", server.url, tmp_path / "d.csv", *options, "--datatype", "FP32", "--budget", 9, "--json"
    )
    assert json.loads(outcome.out)["evasion"]["evaded"] == 1
    for url, datatype in [(server.url, "float"), ("http://127.0.0.1/invocations", "FP32")]:
        with pytest.raises(FeintError, match="datatype"):
            Endpoint(url, datatype=datatype)


@pytest.mark.parametrize("change", [{"links": [3, 1.5]}, {"links": [3, np.nan]}, {"amount": [1, 1e39]}])
def test_a_value_that_the_datatype_cannot_hold_is_not_sent_as_another(server, change):
    server.inputs = BY_COLUMN
    with pytest.raises(ModelError, match=f"'{next(iter(change))}' as .* row 1"):
        Endpoint(server.url)(ROWS.assign(**change))
    assert not server.rows


def test_each_evasion_is_a_row_that_the_server_passed(server):
    result = feint.evade(Endpoint(server.url), ROWS, feint.Threat(), threshold=3, queries=100, n_jobs=1)
    examples = result.examples.to_numpy(np.float32).astype(float)
    assert len(examples) == 2
    assert (examples.sum(axis=1) < 3).all()
    assert all(row in server.rows for row in examples.tolist())
