"""The study file's JSON Schema, with the short forms that people type."""

from typing import Any

from scalewatch.study.study import Study

_TEXT = {"type": "string"}
_SECTIONS_AS_TEXT = ("/Cluster", "/Ssh", "/Prometheus", "/Toleration")


def study_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _with_short_forms(Study.model_json_schema())
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _with_short_forms(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_short_forms(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _with_short_forms(value) for key, value in node.items()}
    kind = node.get("type")
    if kind == "array":  # A scalar stands for a list of one.
        others = [node["items"], _TEXT]
    elif kind in ("number", "integer") or node.get("$ref", "").endswith(_SECTIONS_AS_TEXT):
        others = [_TEXT]  # 10m, 5%, 20GB, 1e6, a cluster file or a host
    elif kind == "string" and "enum" not in node:
        others = [{"type": ["number", "boolean"]}]
    else:
        return node
    notes = {key: node.pop(key) for key in ("title", "description", "default") if key in node}
    return {**notes, "anyOf": [node, *others]}
