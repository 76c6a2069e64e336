"""Lists over HTTP, with Flask and Gunicorn. In this folder, beside `shop.model`:

    gunicorn --config python:web --workers 2 --pid web.pid web:app
    curl 'localhost:8000/lists?user=7&item=12&item=15'

Every night, update the model. New workers then take over, and no request is lost:

    aftertaste update shop.model today.csv -o shop.model && kill -HUP $(cat web.pid)
"""

from datetime import UTC, datetime

from flask import Flask, request

import aftertaste as at

app = Flask(__name__)
preload_app = True  # Gunicorn loads the model once, and its workers share the memory


def on_reload(server):
    """Gunicorn calls this on HUP, before it forks the new workers."""
    global model
    model = at.load_model("shop.model")
    model.recommend(histories=[])  # so that no worker waits for the compiled code


@app.get("/lists")
def lists():
    """`user` is who asks, if anybody has signed in. Each `item` is one of this visit's."""
    found = model.recommend(
        users=request.args.get("user"),
        histories=request.args.getlist("item"),
        now=datetime.now(UTC),
        explain=False,
    )
    return found["item"].to_list()


on_reload(None)
