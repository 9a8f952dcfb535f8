"""A stand-in that follows the contract of Tripo's API v3: upload, create, poll, download."""

from support.loopback_server import MESH, Answer, LoopbackServer

KEY = "tsk_only-for-these-tests-0123456789"


def error(status, code, message="no", suggestion="", **headers):
    body = {"code": code, "message": message, "suggestion": suggestion, "request_id": "r"}
    return Answer(
        status, body, tuple((name.replace("_", "-"), one) for name, one in headers.items())
    )


def success(**data):
    return Answer(200, {"code": 0, "data": data})


class TaskServer(LoopbackServer):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.files, self.polls_left, self.signatures = [], {}, {}
        self.polls_needed, self.most_at_once = 1, 0

    def stage_of(self, request):
        if request.path.startswith("/signed/"):
            return "download"
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return "reject"
        if request.method == "GET" and request.path.startswith("/v3/tasks/"):
            return "poll"
        posts = {"/v3/files": "upload", "/v3/generation/image-to-model": "create"}
        return posts.get(request.path, "unknown") if request.method == "POST" else "unknown"

    def reject(self, request):
        return error(401, 1002, f"cannot accept {request.headers.get('Authorization')}")

    def upload(self, request):
        self.files.append(request.form()["file"])
        return success(file_token=f"file_{len(self.files) - 1}")

    def create(self, request):
        if "model" not in (body := request.json()):
            return error(400, 1004)
        self.charge(self.files[int(body["input"].removeprefix("file_"))])
        self.polls_left[task := f"task-{len(self.polls_left)}"] = self.polls_needed
        self.most_at_once = max(self.most_at_once, len(self.polls_left) - len(self.signatures))
        return success(task_id=task)

    def poll(self, request):
        if (task := request.path.rpartition("/")[2]) not in self.polls_left:
            return error(404, 2001)
        if self.polls_left[task] > 0:
            self.polls_left[task] -= 1
            return success(task_id=task, status="running", progress=50)
        url = self.signatures[task] = f"{self.url}/signed/{task}?n={len(self.requests['poll'])}"
        return success(task_id=task, status="success", output={"model_url": url})

    def download(self, request):
        is_current = self.url + request.path in self.signatures.values()
        return Answer(200, MESH) if is_current else Answer(403, b"expired")
