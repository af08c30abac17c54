"""Finds XLA and Python in an export. TF Serving would load such a model, and fail on its first request."""

from pathlib import Path

from tensorflow.core.protobuf import saved_model_pb2


def unservable_operations(folder: Path) -> list[str]:
    """Names what needs XLA or Python, anywhere in a SavedModel."""
    found = set()
    for graph in saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs:
        functions = graph.graph_def.library.function
        nodes = [*graph.graph_def.node, *(node for function in functions for node in function.node_def)]
        found |= {node.op for node in nodes if "PyFunc" in node.op or "Xla" in node.op}
        if any("_XlaMustCompile" in each.attr and each.attr["_XlaMustCompile"].b for each in (*nodes, *functions)):
            found.add("a function compiled with XLA")
    return sorted(found)
