"""The page's requests. Audio goes by row number, so no request can name a file."""

from __future__ import annotations

from typing import Annotated

import flask
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import Conflict, Forbidden, HTTPException

from mlsp._plumbing.errors import MlspError, first_fault
from mlsp.results.queues import Choice
from mlsp.reviewing.clips import Shown, detection_clip
from mlsp.reviewing.desk import Desk, Json, Said
from mlsp.reviewing.examples import Examples

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry often has them wrong.


class _Step(BaseModel):
    choice: Choice
    said: list[Said] = []
    again: list[int] = []
    skipped: list[int] = []
    count: Annotated[int, Field(ge=1, le=100)] = 1


def make_app(desk: Desk, examples: Examples) -> flask.Flask:
    """It answers only this machine's own page, opened on this very table."""
    app = flask.Flask(__name__, static_folder="page", static_url_path="/page")
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**20)

    @app.before_request
    def refuse_strangers() -> None:
        request = flask.request
        own_origin = f"http://{request.host}"
        # A link from elsewhere may open the page itself, which holds no data.
        is_linked_to = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if (request.origin or own_origin) != own_origin or (is_foreign and not is_linked_to):
            raise Forbidden("Only the review page itself may ask this.")
        if request.path.startswith("/table/") and request.headers.get("Table") != desk.identity:
            raise Conflict("The review was started again, on another table. Reload this page.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        for suffix, kind in _TYPES.items():
            if flask.request.path.endswith(suffix) and response.status_code == 200:
                response.mimetype = kind
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/overview")
    def overview() -> Json:
        return desk.overview()

    @app.post("/table/step")
    def step() -> Json:
        asked = _Step.model_validate(flask.request.get_json())
        return desk.step(asked.choice, asked.said, asked.again, asked.skipped, asked.count)

    @app.get("/table/clip/<int:row>")
    def clip(row: int) -> Shown:
        found = desk.found
        desk.check_rows([row])
        file = found.audio(found.file[row])
        return detection_clip(file, found.start[row], found.end[row], found.channel)

    @app.get("/table/example/<int:row>/<int:number>")
    def example(row: int, number: int) -> Shown:
        desk.check_rows([row])
        return examples.shown(row, number)

    @app.errorhandler(MlspError)
    def explain(error: MlspError) -> tuple[Json, int]:
        return {"error": str(error)}, 422

    @app.errorhandler(ValidationError)
    def explain_field(error: ValidationError) -> tuple[Json, int]:
        return {"error": f"{first_fault(error)}."}, 400

    @app.errorhandler(HTTPException)
    def explain_refusal(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500

    return app
